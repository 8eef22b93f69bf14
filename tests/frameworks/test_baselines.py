"""What holds for every framework: its baseline, and that its newest release can be run."""

from pathlib import Path

import pytest
from packaging.version import Version

from resume_conform.adapters.registry import installed_adapters
from resume_conform.conformance.results.baseline import load_baseline
from support import Measured, cli, measure

BASELINES = Path(__file__).parents[2] / "baselines"
FRAMEWORKS = {adapter.name: adapter for adapter in installed_adapters()[0] if adapter.distribution}


def test_every_framework_has_a_baseline_with_no_stray_entry():
    assert {path.stem for path in BASELINES.glob("*.toml")} == set(FRAMEWORKS)
    for name, adapter in FRAMEWORKS.items():
        baseline = load_baseline(BASELINES / f"{name}.toml")
        assert (len(baseline.tables), baseline.strays()) == (len(adapter.variants), [])


@pytest.mark.slow
@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_plain_run_keeps_to_its_baseline(tmp_path, name):
    run = measure(tmp_path, "--framework", name, "--baseline", BASELINES / f"{name}.toml")
    assert "--baseline passes" in run.output


@pytest.mark.slow
@pytest.mark.parametrize("name", FRAMEWORKS)
def test_the_latest_release_resolves_installs_and_runs(tmp_path, name):
    """Any verdict will do. It is for the weekly workflow to notice a release that differs."""
    adapter = FRAMEWORKS[name]
    options = [f"--variant={adapter.variants[0].name}", "--scenario=crash-after-write"]
    process = cli("run", f"--framework={name}@latest", *options, "--out", tmp_path)
    assert "Error:" not in process.stderr
    run = Measured(tmp_path, process.stdout)
    (target,) = run.document["targets"]
    assert target["packages"][adapter.distribution] == target["version"]
    assert Version(target["version"]) >= Version(adapter.default_release)
    assert not Version(target["version"]).is_prerelease
    assert run.document["complete"]
    assert run.where()
