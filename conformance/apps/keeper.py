"""Runs one command and owns all that it starts, until they end or standard input closes.

As a program of its own, it ends them even when the controller is killed outright. It writes JSON
lines to the descriptor that it is given: how the command ended, and then how many it had to kill.
"""

import contextlib
import ctypes
import json
import os
import select
import signal
import sys

_PR_SET_CHILD_SUBREAPER = 36


def _descendants() -> list[int]:
    """Those that left the process group too. They stay under us, since we adopt orphans."""
    parents = {}
    for entry in filter(str.isdecimal, os.listdir("/proc") if sys.platform == "linux" else ()):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{entry}/stat", "rb") as stat:
            parents[int(entry)] = int(stat.read().rpartition(b")")[2].split()[1])
    found = [os.getpid()]
    for ancestor in found:
        found += [pid for pid, parent in parents.items() if parent == ancestor]
    return found[1:]


def main() -> None:
    reports, command = int(sys.argv[1]), sys.argv[2:]
    os.set_inheritable(reports, False)

    def report(**fields: object) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(reports, json.dumps(fields).encode() + b"\n")

    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    try:
        leader = os.posix_spawnp(
            command[0],
            command,
            os.environ,
            file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
            setpgroup=0,
            setsigdef=(signal.SIGPIPE, signal.SIGINT, signal.SIGXFSZ),
        )
    except OSError as error:
        report(failed=f"{command[0]}: {error.strerror}")
        return
    killed, ending, alive = 0, False, True
    while alive:
        ending = ending or 0 in select.select([0, woken], [], [])[0]
        if ending:
            # The group first and at once, or a shell would see its child die and run its next line.
            for pid in (-leader, *_descendants()):
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, signal.SIGKILL)
        os.read(woken, 4096)
        statuses = {}
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                statuses[ended[0]] = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            alive = False
        killed += ending * list(statuses.values()).count(-signal.SIGKILL)
        if leader in statuses:
            report(status=statuses[leader], alone=not alive)
    report(killed=killed)


if __name__ == "__main__":
    main()
