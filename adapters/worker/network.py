"""Refuses connections and name look-ups beyond loopback.

This stops telemetry and stray model calls made through Python's sockets. It is no sandbox: native
code and child programs are not seen.
"""

import errno
import ipaddress
import socket
import sys
from typing import Any

_SENDS = frozenset({"socket.connect", "socket.sendto", "socket.sendmsg"})
_LOOK_UPS = frozenset({"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"})

allowed_hosts = {"", "localhost"}


def confine_to_loopback() -> None:
    sys.addaudithook(_refuse_remote)


def _refuse_remote(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _SENDS:
        sender, address = arguments
        if sender.family not in (socket.AF_INET, socket.AF_INET6) or not address:
            return
        host = address[0]
    elif event in _LOOK_UPS:
        host = arguments[0]
    else:
        return
    if isinstance(host, bytes):
        host = host.decode(errors="replace")
    if host is not None and host not in allowed_hosts and not _is_loopback(host):
        raise PermissionError(errno.EACCES, f"resume-conform lets no worker reach {host}")


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
