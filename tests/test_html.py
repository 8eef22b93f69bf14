"""The HTML reports, in a real browser."""

from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from support import cli, measure

STORED = Path(__file__).parent / "stored/format-1"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="module")
def runs(sample, plugins, tmp_path_factory):
    def run(*options):
        folder = tmp_path_factory.mktemp("run")
        return measure(folder, "--scenario=crash-after-write", *options, env=plugins).folder

    older = run("--framework=reference@1.0", "--variant=correct")
    results = older / "results.json"
    results.write_text(results.read_text().replace('"verdict": "pass"', '"verdict": "vacuous"', 1))
    return [sample.folder, older, run("--framework=unruly", "--variant=rants")]


@pytest.fixture
def visit(browser, tmp_path):
    """Open what a command writes, offline. Any request, script error or alert fails the test."""
    trouble = []

    def visit(*command, **context):
        cli(*command, "--format=html", "--out", tmp_path / "page.html")
        page = browser.new_context(offline=True, **context).new_page()
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda what: trouble.append(what))
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield visit
    assert not trouble


def test_a_cell_opens_a_timeline_with_the_kill_and_the_duplicate_marked(visit, runs):
    page = visit("report", *runs)
    cell = page.locator('.matrix [data-dialog="reference@2.0/prefix-replay/sqlite/EO"]')
    expect(cell).to_have_text("FAIL 3")
    cell.click()
    opened = page.locator("details[open]")
    expect(opened.locator(".kill")).to_contain_text("KILLED by signal 9")
    expect(opened.locator(".duplicate")).to_contain_text("AGAIN effect s1")
    kill, duplicate = (
        opened.locator(f".{m} .marker").bounding_box() for m in ("kill", "duplicate")
    )
    assert kill["x"] < duplicate["x"]  # In the lanes of two processes.
    assert kill["y"] < duplicate["y"]
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_be_hidden()


def test_several_releases_make_a_version_history(visit, runs):
    history = visit("report", *runs).locator(".history")
    expect(history.locator("thead th")).to_have_text(["1.0", "2.0"])
    expect(history.locator("tbody th, tbody td")).to_have_text(
        ["reference/correct/sqlite", "crash-after-write/PC", "vacuous", "pass"]
    )
    history.get_by_role("button", name="pass").click()
    expect(history.page.locator("details[open] summary")).to_contain_text("crash-after-write")


def test_a_check_beside_a_run_has_its_own_matrix_and_opens_at_its_case(visit, sample):
    page = visit("report", sample.folder, STORED / "every-check")
    expect(page.locator(".matrix")).to_have_count(2)
    page.locator('.matrix [data-dialog$="/LIVE"][data-case="reply-lost/refund"]').click()
    expect(page.locator("details[open] summary")).to_contain_text("reply-lost/refund")
    expect(page.locator("details[open] .timeline")).to_contain_text("asks for refund")


def test_a_frameworks_text_stays_text(visit, runs):
    page = visit("report", *runs)
    page.locator('.matrix [data-dialog="unruly@1/rants/sqlite/LIVE"]').click()
    for part in ("main", "details[open] .report"):
        expect(page.locator(part)).to_contain_text("<script>alert(1)</script> | [/x]")
    expect(visit("diff", runs[0], runs[2]).locator("main")).to_contain_text(
        "<script>alert(1)</script>"
    )


@pytest.mark.parametrize(("scheme", "bright"), [("light", True), ("dark", False)])
def test_it_fits_a_phone_in_light_and_dark(visit, runs, scheme, bright):
    page = visit("report", *runs, color_scheme=scheme, viewport={"width": 360, "height": 740})
    red = page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
    assert (red > 128) == bright
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("button", name="Timeline").first.click()
    assert page.locator("dialog").evaluate("node => node.scrollWidth <= node.clientWidth")
