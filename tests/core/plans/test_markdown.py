"""Where the two readers of plans agree, and where they have to differ."""

import pytest

from pilothouse.core.plans.foreign.layout import layout_of
from pilothouse.core.plans.scanner import scan_plan

TASKS = "## Tasks\n\n- I-001: Add it.\n"


@pytest.mark.parametrize(
    ("text", "ours", "foreign"),
    [
        (f"```markdown\n{TASKS}```", 1, 1),
        (f"---\ntags:\n- [ ] one\n---\n{TASKS}", 1, 1),
        (f"---\n{TASKS}\n---", 1, 1),
        (f"{TASKS}<!--\n- I-002: Not now.\n-->", 1, 1),
        (f"{TASKS}\n* * *\n", 1, 1),
        (f"```text\n{TASKS}```", 1, 0),
        (f"```\n{TASKS}```", 1, 0),
        ("##Tasks\n-I-001: Add it.", 1, 0),
        ("---\n- [ ] Add it.\n---", 0, 1),
        ("```\nmake\n```\n- [ ] Add it.\n```\nmake test\n```", 0, 1),
    ],
)
def test_each_reader_finds_the_items_that_its_kind_of_file_would_mean(text, ours, foreign):
    assert len(scan_plan(text).list_items) == ours
    assert len(layout_of(text).items) == foreign
