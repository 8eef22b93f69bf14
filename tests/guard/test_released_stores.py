"""A store of each kind, as the released guard left it, still holds what it held."""

import json
import shutil
from pathlib import Path
from typing import TypedDict

import psycopg
import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from redis import Redis

from resume_conform.guard import NeedsHuman, once
from resume_conform.guard.langgraph import ConflictingAnswer, GuardedGraph
from support import cli

STORED = Path(__file__).parents[1] / "stored/format-1/guard"


class State(TypedDict, total=False):
    approved: bool


@pytest.fixture
def released(store, tmp_path):
    """The store's URL, and the checkpoints of the thread whose answer it holds."""
    kind = {"sqlite": "sqlite", "postgresql": "postgres", "unix": "redis"}[store.partition(":")[0]]
    if kind == "sqlite":
        shutil.copy(STORED / "guard.sqlite", store.removeprefix("sqlite:///"))
    elif kind == "postgres":
        with psycopg.connect(store, autocommit=True) as connection:
            connection.execute((STORED / "postgres.sql").read_text())
    else:
        for key, fields in json.loads((STORED / "redis.json").read_text()).items():
            Redis.from_url(store).hset(key, mapping=fields)
    return store, shutil.copy(STORED / f"{kind}-checkpoints.sqlite", tmp_path)


def test_no_stored_operation_is_sent_again(released):
    store, _ = released

    @once(name="refund", store=store)
    def refund(order, amount):
        pytest.fail(f"{order} was sent again")

    listed = json.loads(cli("guard", "list", "--store", store, "--json").stdout)
    assert [row["identity"]["order"] for row in listed] == ["paid", "cut-off", "failed"]
    assert refund("paid", 4200) == {"id": "re_1"}
    for arguments in (("cut-off", 1), ("failed", 2)):
        with pytest.raises(NeedsHuman):
            refund(*arguments)


def test_a_stored_answer_is_still_final(released):
    store, checkpoints = released
    builder = StateGraph(State)
    builder.add_node("ask", lambda state: {"approved": interrupt("ok?")})
    builder.add_edge(START, "ask")
    thread = {"configurable": {"thread_id": "t"}}
    with SqliteSaver.from_conn_string(checkpoints) as saver:
        graph = GuardedGraph(builder.compile(checkpointer=saver), store=store)
        assert graph.invoke(Command(resume=True), thread) == {"approved": True}
        with pytest.raises(ConflictingAnswer):
            graph.invoke(Command(resume=False), thread)
