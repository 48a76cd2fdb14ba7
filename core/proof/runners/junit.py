"""Reads a JUnit XML report, which most runners can write."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pilothouse.core.proof.results import TestOutcome, TestResults
from pilothouse.core.proof.runners.tally import RunReport, Tally

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element


def read_junit(data: bytes) -> TestResults:
    """Returns the results in a report. Raises ValueError if it is not one."""
    run = RunReport()
    try:
        for case, suites in _cases(_parse(data), suites=()):
            _record(case, suites, run)
    except RecursionError:
        raise ValueError("The JUnit report's suites are nested too deeply to read.") from None
    tally = Tally()
    tally.add(run)
    return tally.results()


def _parse(data: bytes) -> "Element":
    from xml.etree import ElementTree

    # No runner declares entities, and they can expand without end. UTF-16 adds the NULs.
    if b"<!ENTITY" in data.replace(b"\0", b""):
        raise ValueError("This is not a JUnit report: it declares XML entities.")
    try:
        root = ElementTree.fromstring(data.lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        advice = "Check that the runner wrote all of it."
        raise ValueError(f"The JUnit report is not valid XML ({error}). {advice}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]  # Without its namespace.
    if root.tag not in ("testsuites", "testsuite"):
        advice = "Name the file that the runner writes its results to."
        raise ValueError(f"This is not a JUnit report: it starts with <{root.tag}>. {advice}")
    return root


def _cases(
    element: "Element", suites: tuple[str, ...]
) -> Iterator[tuple["Element", tuple[str, ...]]]:
    """Yields each test case, with the names of the suites around it."""
    if element.tag == "testsuite":
        suites = (*suites, element.get("name", ""))
    for child in element:
        if child.tag == "testcase":
            yield child, suites
        elif child.tag in ("testsuites", "testsuite"):
            yield from _cases(child, suites)


def _record(case: "Element", suites: tuple[str, ...], run: RunReport) -> None:
    from pilothouse.core.proof.runners.node import names_a_file  # Its patterns take a while.

    name = case.get("name", "")
    owner = case.get("classname", "")
    problem = next((child for child in case if child.tag in ("failure", "error")), None)
    # Node gives every test the class "test", and reports a file with no tests as one.
    is_from_node = owner == "test"
    is_whole_file = is_from_node and not suites and names_a_file(name)
    if problem is not None and (is_whole_file or problem.get("message") == "collection failure"):
        run.record_load_error(name, _reason(problem))
    elif not is_whole_file:
        owners = suites if is_from_node or not owner else (owner,)
        parts = [part.rpartition("/")[2] if part.startswith("/") else part for part in owners]
        id = run.record_another("::".join(filter(None, [*parts, name])), _outcome(case, problem))
        if problem is not None:
            run.explain(id, _reason(problem))


def _outcome(case: "Element", problem: "Element | None") -> TestOutcome:
    skip = case.find("skipped")
    if skip is not None and (problem is None or skip.get("type") == "todo"):
        return "skipped"
    if problem is not None:
        return "failed"
    return "skipped" if case.get("status") in ("notrun", "disabled", "skipped") else "passed"


def _reason(problem: "Element") -> str:
    text = (problem.text or "").strip()
    if problem.get("message") == "collection failure":
        return text.rpartition("\n")[2].removeprefix("E ")
    return (problem.get("message") or text).strip().partition("\n")[0]
