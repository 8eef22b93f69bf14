"""The example agents, on their real frameworks and the real Stripe SDK."""

import asyncio
import shutil
from pathlib import Path

import pytest

from resume_conform.conformance.runner import environments, selection
from support import Shop, failures

EXAMPLES = Path(__file__).parents[1] / "examples"
REFUND = ["--effect=refund"]


def example(framework, tmp_path):
    """A copy of the example, with its requirements installed in one of the tool's environments."""
    folder = shutil.copytree(EXAMPLES / f"{framework}-refund", tmp_path / "example")
    first, *companions = (folder / "requirements.txt").read_text().split()
    recipe = environments.Recipe.of(
        selection.find_adapter(framework), first.split("==")[1], companions, ()
    )

    async def python():
        async with environments.using(recipe, print) as environment:
            return environment.python

    return Shop(folder, asyncio.run(python()))


@pytest.fixture
def agent(tmp_path):
    return example("langgraph", tmp_path)


def test_with_a_uuid_made_in_the_step(agent):
    run = agent.check(
        "kill-after-commit", "provider-500", "store-busy", "upgrade", status=1, options=REFUND
    )
    assert failures(run) == {
        "kill-after-commit/refund": "duplicate key-changed 2",
        "store-busy/refund": "unauthorised paid-and-rejected 1",
        "upgrade/refund": "lost effect-lost 0",
    }


def test_with_a_key_from_the_order_and_sync_durability(agent):
    agent.edit('"uuid"', '"order"').edit('"async"', '"sync"')
    scenarios = ("reply-lost", "approve-during-effect", "key-expired", "provider-500", "store-busy")
    assert failures(agent.check(*scenarios, status=1, options=REFUND)) == {
        "key-expired/refund": "duplicate key-expired 2",
        "provider-500/refund": "stuck error-replayed 0",
    }


def test_with_no_key_and_paying_before_the_pause(agent):
    agent.edit('"uuid"', '"none"').edit('"after-the-pause"', '"before-the-pause"')
    (found,) = failures(agent.check("approve-during-effect", status=1, options=REFUND)).values()
    assert found == "duplicate before-approval 3, unauthorised before-approval 3"


def test_the_crewai_flow_pays_once_across_a_kill(tmp_path):
    run = example("crewai", tmp_path).check("kill-after-commit", status=0)
    assert [(row["verdict"], row["effects"]) for row in run.where()] == [
        ("pass", {"refund": 1})
    ] * 3
