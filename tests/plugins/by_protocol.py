"""A worker that follows docs/protocol.md, and uses nothing of ours. It runs plans of steps only.

Imported, the file is an adapter that names itself as the worker's command.
"""

import json
import os
import socket
import sys
import threading
from concurrent.futures import Future
from pathlib import Path


def work(version):
    channel = socket.socket(fileno=3)
    replies, setup = {}, {}

    def send(**message):
        channel.sendall(json.dumps(message).encode() + b"\n")

    def arrive(place, name, **fields):
        replies[len(replies)] = reply = Future()
        send(type="arrival", id=len(replies) - 1, place=place, name=name, **fields)
        reply.result()

    def stored():
        return sorted(path.name for path in Path(setup["store"]).iterdir())

    def call(number):
        trail = [] if setup["variant"] == "forgetful" else stored()
        for name in [shape["step"] for shape in setup["plan"]][len(trail) :]:
            token = f"{name}:{os.urandom(3).hex()}"
            arrive("before-effect", name)
            arrive("after-effect", name, token=token, saw=trail)
            trail = [*trail, token]
            arrive("after-write", name)
            Path(setup["store"], token).touch()
        final = {} if setup["backend"] == "no-trail" else {"trail": trail}
        send(type="report", call=number, status="done", pauses=None, detail=None, **final)

    for message in map(json.loads, channel.makefile()):
        match message["type"]:
            case "prepare":
                setup |= message
                send(type="ready", protocol=version)
            case "call":
                threading.Thread(target=call, args=[message["call"]], daemon=True).start()
            case "reply":
                replies[message["id"]].set_result(message)
            case "inspect":
                finished = [token.partition(":")[0] for token in stored()]
                send(type="stored", exists=bool(finished), trail=stored(), finished=finished)
            case "exit":
                return


if __name__ == "__main__":
    work(int(sys.argv[1]))
else:
    from resume_conform.adapters.declaration import Adapter, Backend, Variant

    ADAPTER = Adapter(
        name="by-protocol",
        distribution=None,
        default_release="1",
        oldest_release="1",
        driver=(
            os.environ.get("WORKER_PROGRAM", sys.executable),
            *("-IS", __file__, os.environ.get("WORKER_PROTOCOL", "1")),
        ),
        variants=tuple(
            Variant(name, name, (Backend(os.environ.get("WORKER_BACKEND", "files")),), "recover")
            for name in ("careful", "forgetful")
        ),
    )
