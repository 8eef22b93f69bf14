"""Redis. A claim names a channel, and lasts while its holder is subscribed to that channel.

A lease would run out under a holder that is only slow. A subscription ends with its connection.
"""

import contextlib
import os
import secrets
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, urlencode

import redis

from resume_conform.guard.stores import TABLE

_CLAIMS = f"{TABLE}:claims"
_REPLY_SECONDS = 30

_SWAP = """
if (redis.call('HGET', KEYS[1], ARGV[1]) or '') ~= ARGV[2] then return 0 end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[3])
return 1
"""
# Returns 1 if another holder is alive. Otherwise gives the key to the channel in ARGV[2], if any.
_CLAIM = """
local holder = redis.call('HGET', KEYS[1], ARGV[1])
if holder and holder ~= ARGV[2] and redis.call('PUBSUB', 'NUMSUB', holder)[2] > 0 then return 1 end
if ARGV[2] then redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) end
return 0
"""
_UNLOCK = """
if redis.call('HGET', KEYS[1], ARGV[1]) == ARGV[2] then redis.call('HDEL', KEYS[1], ARGV[1]) end
"""


class Backend:
    errors = (redis.RedisError, TypeError)  # The second is for an unknown option in the URL.

    def __init__(self, url: str) -> None:
        base, _, query = url.partition("?")
        options = dict(parse_qsl(query))
        self._trusted = options.pop("check_durability", None) == "no"
        self._url = f"{base}?{urlencode(options)}"
        self._subscribers: set[Any] = set()
        os.register_at_fork(after_in_child=self._drop_inherited)

    @cached_property
    def _client(self) -> Any:
        return redis.Redis.from_url(
            self._url,
            decode_responses=True,
            socket_timeout=_REPLY_SECONDS,
            socket_connect_timeout=_REPLY_SECONDS,
        )

    def exists(self) -> bool:
        return bool(self._client.exists(TABLE))

    def create(self) -> None:
        """Refuse a Redis that can lose writes, as by default: the effect could happen again."""
        if self._trusted:
            return
        try:
            settings = self._client.config_get("append*") | self._client.config_get("maxmemory*")
        except redis.ResponseError:
            settings = {}
        syncs = (settings.get("appendonly"), settings.get("appendfsync")) == ("yes", "always")
        if not syncs or settings.get("maxmemory-policy", "").startswith("allkeys"):
            raise redis.RedisError(
                "it may forget what it was told. It needs 'appendonly yes', 'appendfsync always' "
                "and no allkeys eviction policy. To use it regardless, or if it hides its "
                "settings, add ?check_durability=no to the URL."
            )

    def read(self, key: str) -> str | None:
        record: str | None = self._client.hget(TABLE, key)
        return record

    def swap(self, key: str, old: str | None, new: str) -> bool:
        return bool(self._client.eval(_SWAP, 1, TABLE, key, old or "", new))

    def scan(self, prefix: str) -> Iterator[str]:
        found = dict(self._client.hscan_iter(TABLE, count=1000))  # A scan may repeat itself.
        return (record for key, record in found.items() if key.startswith(prefix))

    @contextlib.contextmanager
    def claim(self, key: str) -> Iterator[bool]:
        if self.is_claimed(key):
            yield False
            return
        channel = f"{TABLE}:{secrets.token_hex(16)}"
        # Use a new connection, as a child forked earlier may hold copies of the pool's sockets.
        pool = self._client.connection_pool
        subscriber = pool.connection_class(**pool.connection_kwargs)
        self._subscribers.add(subscriber)
        try:
            subscriber.send_command("SUBSCRIBE", channel)
            subscriber.read_response(push_request=True)
            claimed = not self._client.eval(_CLAIM, 1, _CLAIMS, key, channel)
            try:
                yield claimed
            finally:
                with contextlib.suppress(redis.RedisError):  # Disconnecting ends the claim too.
                    self._client.eval(_UNLOCK, 1, _CLAIMS, key, channel)
        finally:
            self._subscribers.discard(subscriber)
            subscriber.disconnect()

    def is_claimed(self, key: str) -> bool:
        return bool(self._client.eval(_CLAIM, 1, _CLAIMS, key))

    def _drop_inherited(self) -> None:
        """Drop a forked child's sockets, which would keep a dead parent's claims alive."""
        while self._subscribers:
            self._subscribers.pop().disconnect()  # In a child, this closes only its own copy.
