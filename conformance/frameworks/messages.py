"""The messages that a worker sends. docs/protocol.md describes them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from resume_conform.conformance.engine.stopped import Stopped
from resume_conform.ledger.calls import Place
from resume_conform.ledger.events import Trail


class Ready(BaseModel):
    type: Literal["ready"]
    protocol: int


class Arrival(BaseModel):
    type: Literal["arrival"]
    id: int
    place: Place
    name: str
    token: str = ""
    saw: Trail = ()
    answers: dict[str, Any] = {}
    output: Any = None
    key: str | None = None


class Lookup(BaseModel):
    type: Literal["lookup"]
    id: int
    step: str
    key: str


class Spare(BaseModel):
    type: Literal["spared"]
    step: str
    token: str


class Report(BaseModel):
    type: Literal["report"]
    call: int
    status: Literal["done", "paused", "refused", "raised"]
    trail: Trail | None = None
    pauses: dict[str, Any] = {}
    detail: str = ""


class StoreContents(BaseModel):
    type: Literal["stored"]
    exists: bool
    trail: Trail = ()
    finished: tuple[str, ...] = ()
    damage: str | None = None


class Broke(BaseModel):
    type: Literal["broke"]
    detail: str


Message = Ready | Arrival | Lookup | Spare | Report | StoreContents | Broke
_MESSAGE: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="type")])


def read(line: bytes) -> Message:
    try:
        return _MESSAGE.validate_json(line)
    except ValidationError as error:
        problem = " ".join(str(error).split())[:300]
        raise Stopped("error", f"The adapter sent a malformed message: {problem}") from None
