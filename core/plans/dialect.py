"""Tells a plan in our own format, where a slip is an error, from any other Markdown plan.

A failure to parse never makes a file foreign, or a typo would hand its checks to the model to
rewrite. What decides is the marks that a file bears, outside its code:

- It is ours if it has an item such as `I-001`, a check that `covers` something, or our headings.
- pi-plans, which our format extends, has those marks too, but no commands. So a file that we cannot
  read is taken for theirs if it has no `run:` field, and has a field or an id typical of theirs.
- A file that we can read is ours, unless it is also headed like theirs and has no command.
"""

import re
from typing import Final

from pilothouse.core.plans import items
from pilothouse.core.plans.scanner import Scan

_OUR_ID: Final = r"I-\d{3}|VC-\d+"
_CHECK_FIELD: Final = r"\b(pass condition|run)\W{0,3}[:：]"
_COMMAND_FIELD: Final = r"(^|[;；,|])[\s*_-]*(run|command)[*_]* ?[:：]"
_PI_FIELD: Final = r"(^|[;；])[\s*_-]*(pass|evidence|metric)[*_]* ?[:：]"
_PI_TITLE: Final = r"\W*PLAN_v\d"
_PI_REQUIREMENT: Final = r"^\W*R-\d{3}\b"
_COVERS_A_REQUIREMENT: Final = r"covers[^;；]{0,200}\b(R|AC|G|NG|C|D|V)-\d"


def bears_our_marks(scan: Scan) -> bool:
    entries = _entries(scan)
    if any(map(_is_our_item, entries)) or "verifier checklist" in scan.headings:
        return True
    return "implementation items" in scan.headings and any(map(items.looks_like_task, entries))


def is_from_pi_plans(scan: Scan) -> bool:
    checks = [item.lines for item in scan.list_items if item.section == "checks"]
    checks += [[line.text] for line in scan.prose_lines if items.looks_like_check(line.text)]
    lines = [line for check in checks for line in check]
    if _any_matches(_COMMAND_FIELD, lines):
        return False
    return _any_matches(_PI_FIELD, lines) or _any_matches(_COVERS_A_REQUIREMENT, lines)


def is_pi_plan_without_commands(scan: Scan) -> bool:
    """For a file that we can read. Its fields do not decide, since ours may have them too."""
    is_headed_like_theirs = bool(re.match(_PI_TITLE, scan.title)) or _any_matches(
        _PI_REQUIREMENT, _entries(scan)
    )
    return is_headed_like_theirs and is_from_pi_plans(scan)


def _entries(scan: Scan) -> list[str]:
    """Returns each list item and each line of prose, without its bullet."""
    listed = [" ".join(item.lines) for item in scan.list_items]
    return listed + [line.text for line in scan.prose_lines]


def _is_our_item(text: str) -> bool:
    if re.fullmatch(_OUR_ID, items.leading_standard_id(text) or ""):
        return items.looks_like_task(text) or items.looks_like_check(text)
    return items.looks_like_check(text) and _any_matches(_CHECK_FIELD, [text])


def _any_matches(pattern: str, lines: list[str]) -> bool:
    return any(re.search(pattern, line, re.IGNORECASE) for line in lines)
