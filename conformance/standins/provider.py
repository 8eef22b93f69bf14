"""The stand-in for the application's providers: the ledger's witness, and the barrier.

It listens on loopback and has no client, so it cannot forward anything.
"""

import contextlib
import itertools
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from typing import Any, Literal, Protocol

from aiohttp import web

from resume_conform.conformance.apps.config import Config, EffectRule, fill
from resume_conform.conformance.standins.incoming import Incoming, incoming, read
from resume_conform.conformance.standins.keys import Keys, Reply
from resume_conform.ledger.calls import Place
from resume_conform.ledger.events import Effect, Event, Handled, Requested

_RECORD_PATH = "/.resume-conform/record"

# An application that is killed halfway through a request is no news.
_SILENT = logging.Logger("stand-in", logging.CRITICAL + 1)

Decision = Literal["go", "hang-up", "fail"]


class Witness(Protocol):
    @property
    def call(self) -> int:
        """The command to which a request that arrives now is put down."""

    def record(self, event: Event) -> None: ...

    async def barrier(self, effect: str, point: Place, call: int) -> Decision: ...

    def unmatched(self, request: Incoming) -> Reply: ...

    def broke(self, problem: str) -> None: ...


class StandIn:
    def __init__(self, config: Config, values: Mapping[str, str], witness: Witness) -> None:
        self.keys = Keys()
        self._config = config
        self._values = values
        self._witness = witness
        self._requests = itertools.count(1)
        self._committed: dict[str, list[tuple[Incoming, Any]]] = defaultdict(list)

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        server = web.Server(self._handle, access_log=None, logger=_SILENT)
        runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            yield f"http://127.0.0.1:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()

    async def _handle(self, raw: web.BaseRequest) -> web.StreamResponse:
        try:
            if raw.headers.get("Expect", "").lower() == "100-continue":
                await raw.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            reply = await self._answer(await read(raw.clone(client_max_size=64 * 2**20)))
        except ConnectionError:
            reply = None
        except Exception as error:  # Or it would be a 500 that the application is blamed for.
            self._witness.broke(f"the stand-in failed on {raw.method} {raw.path}: {error!r}")
            reply = None
        if not reply:
            if raw.transport:
                raw.transport.abort()
            return web.Response()
        headers = {"Idempotent-Replayed": "true"} if reply.replayed else {}
        response = web.json_response(reply.body, status=reply.status, headers=headers)
        response.force_close()  # Clients quietly resend on a reused connection that breaks.
        return response

    async def _answer(self, request: Incoming) -> Reply | None:
        def fits(route: str | None) -> bool:
            return bool(route) and request.matches(fill(route, self._values))

        if request.path == _RECORD_PATH:
            request = incoming("RECORD", request.body["name"], request.body["fields"])
        for rule in self._config.effect:
            if fits(rule.match or f"RECORD {rule.name}"):
                return await self._perform(rule, request)
        for rule in self._config.effect:
            if fits(rule.lookup):
                return self._look_up(rule, request)
        for stub in self._config.stub:
            if fits(stub.match):
                status = 403 if request.method == "CONNECT" else stub.status
                return Reply(status, fill(stub.reply, self._values))
        return self._witness.unmatched(request)

    async def _perform(self, rule: EffectRule, request: Incoming) -> Reply | None:
        witness, call, number = self._witness, self._witness.call, next(self._requests)
        parts = [request.value_of(name) for name in rule.identity]
        if None in parts:
            witness.broke(
                f"the identity of {rule.name} is {rule.identity[parts.index(None)]}, but "
                f"{request.method} {request.path} has only {', '.join(request.fields)}"
            )
            return None
        identity = " ".join(map(str, parts))
        witness.record(Requested(call, number, rule.name, identity, request.key, request.fields))
        key = request.key if rule.provider == "stripe-v1" else None
        if key and (instead := self.keys.begin(key, request.fields)):
            witness.record(Handled(call, number, instead[0]))
            return instead[1]
        decision = await witness.barrier(rule.name, Place.BEFORE_EFFECT, call)
        reply = None
        if decision == "go":
            reply = self._commit(rule, request)
            witness.record(Effect(call, rule.name, identity, request=number))
        elif decision == "fail":
            reply = Reply.error(500, "api_error", "Something went wrong on our side.")
            witness.record(Handled(call, number, "failed"))
        else:
            witness.record(Handled(call, number, "dropped"))
        if key:
            self.keys.finish(key, reply)
        if decision == "go" and await witness.barrier(rule.name, Place.AFTER_EFFECT, call) != "go":
            return None
        return reply

    def _commit(self, rule: EffectRule, request: Incoming) -> Reply:
        earlier = self._committed[rule.name]
        own = {"n": str(len(earlier) + 1), "name": rule.name}
        body = fill(rule.reply, {**request.fields, **self._values, **own})
        both = isinstance(request.body, dict) and isinstance(body, dict)
        earlier.append((request, request.body | body if both else body))
        return Reply(200, body)

    def _look_up(self, rule: EffectRule, request: Incoming) -> Reply:
        """A route that ends in `*` finds one effect by id or identity. Any other lists them."""
        committed = self._committed[rule.name]
        if (rule.lookup or "").endswith("*"):
            wanted = request.path.rpartition("/")[2]
            for sent, stored in committed:
                own_id = stored.get("id") if isinstance(stored, dict) else None
                if wanted in (str(own_id), *map(sent.value_of, rule.identity)):
                    return Reply(200, stored)
            return Reply.error(404, "invalid_request_error", f"No such {rule.name}.")
        filters = {
            f"body.{name.removeprefix('query.')}": value
            for name, value in request.fields.items()
            if name.startswith("query.")
        }
        found = [
            stored
            for sent, stored in reversed(committed)
            # A parameter that no effect has, such as a limit, filters nothing.
            if all(sent.fields.get(name, value) == value for name, value in filters.items())
        ]
        return Reply(200, {"object": "list", "data": found, "has_more": False})
