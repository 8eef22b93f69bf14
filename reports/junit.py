"""JUnit XML: a suite for each target, a test for each result. Only a `pass` shows as passed."""

from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from resume_conform.conformance.results.gate import Conclusion
from resume_conform.conformance.results.records import Result, Results, case_id, is_measured
from resume_conform.conformance.scoring.contract import Verdict
from resume_conform.reports import wording
from resume_conform.reports.wording import printable


def junit(run: Results, conclusion: Conclusion) -> str:
    """With a baseline, the failures are its departures, and what it expects is skipped."""
    suites: dict[str, list[Element]] = defaultdict(list)
    for result in run.results:
        name = f"{result.case}/{result.property}"
        suites[result.target_id].append(_case(result.target_id, name, *_status(result, conclusion)))
    ran = set(map(case_id, run.results))
    for where, what in conclusion.departures.items():
        if where not in ran:
            suites["baseline"].append(_case("baseline", where, "failure", "baseline", what))
    root = Element("testsuites", name="resume-conform")
    for name, cases in suites.items():
        SubElement(root, "testsuite", _counts(cases), name=printable(name)).extend(cases)
    root.attrib |= _counts([case for cases in suites.values() for case in cases])
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _status(result: Result, conclusion: Conclusion) -> tuple[str | None, str, str]:
    """The element that goes in the test case, its type and its message."""
    message = wording.sentence(f"{result.verdict}: {result.summary}")
    if result.verdict is Verdict.FAIL:
        counts = wording.effect_counts(result.effects)
        message += f" Effects: {counts}. {wording.advice(result)}"
    kind = result.kind or result.verdict
    if not is_measured(result):
        return "error", kind, message
    if departure := conclusion.departures.get(case_id(result)):
        return "failure", kind, f"{departure}. {message}"
    if result.verdict is Verdict.FAIL:
        return (
            ("skipped", kind, f"expected {message}")
            if conclusion.has_baseline
            else ("failure", kind, message)
        )
    return (None if result.verdict is Verdict.PASS else "skipped"), kind, message


def _case(suite: str, name: str, tag: str | None, kind: str, message: str) -> Element:
    case = Element("testcase", classname=printable(suite), name=printable(name))
    if tag:
        SubElement(case, tag, type=printable(kind), message=printable(message))
    return case


def _counts(cases: list[Element]) -> dict[str, str]:
    tags = [child.tag for case in cases for child in case]
    counted = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    return {"tests": str(len(cases))} | {
        name: str(tags.count(tag)) for name, tag in counted.items()
    }
