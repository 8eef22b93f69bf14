"""The whole catalogue, for the frameworks whose own tests pin only a part of it."""

from pathlib import Path

import pytest

from resume_conform.adapters.registry import installed_adapters
from resume_conform.conformance.results.baseline import load_baseline
from support import measure

BASELINES = Path(__file__).parents[2] / "baselines"


def test_every_framework_has_a_baseline_with_no_stray_entry():
    for adapter in installed_adapters()[0]:
        if adapter.distribution:
            baseline = load_baseline(BASELINES / f"{adapter.name}.toml")
            assert (len(baseline.tables), baseline.strays()) == (len(adapter.variants), [])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["agent-framework", "dbos", "google-adk", "openai-agents"])
def test_a_plain_run_keeps_to_its_baseline(tmp_path, name):
    run = measure(tmp_path, "--framework", name, "--baseline", BASELINES / f"{name}.toml")
    assert "--baseline passes" in run.output
