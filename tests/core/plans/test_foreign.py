"""Plans in other formats: which are foreign, what is read of them, and what a draft must keep."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pilothouse.core.base.errors import UserError
from pilothouse.core.plans.document import parse_plan, write_plan
from pilothouse.core.plans.foreign.briefing import request_to_draft
from pilothouse.core.plans.foreign.fidelity import departures, held_to_file
from pilothouse.core.plans.foreign.reading import read_foreign_plan
from pilothouse.core.plans.loading import load_plan
from pilothouse.core.protocol.plans import Plan, PlanImported, Task

SPEC_KIT = """\
# Tasks: Export

## Format: `[ID] [P?] Description`
- **[P]**: Can run in parallel

## Phase 1: Setup
- [x] T001 Make the folder
- [ ] T002 Add the library

## Phase 2: Writers
**Goal**: Both formats.

- [ ] T003 [P] [US1] Write CSV
- [ ] T004 [P] [US1] Write JSON
- [ ] T005 [P] Test CSV (depends on T003)

## Phase 3: Validation
- [ ] T006 [P] Write the docs
- [ ] T007 Release

## Parallel Example
```
- [ ] T099 Not a task
```
"""
KIRO = """\
# Implementation Plan

## Tasks
- [x] 1. Set up
  - _Requirements: 1.1_
- [-] 2. Store rows
  - [x] 2.1 Add the table
  - [ ] 2.2 Add the index
    - _Requirements: 2.4_
- [x] 3. Export

- [ ]* 3.1 Test the export
- [ ]* 10. Benchmark
"""
SUPERPOWERS = """\
# Export Implementation Plan

**Goal:** Rows leave as CSV.

### Task 1: Writer
- [ ] **Step 1: Write the guide**

```markdown
# Guide
```sh
export --csv
```
### Task 9: An example
```

- [ ] **Step 2: Commit**

### Task 2: Done before
- [x] **Step 1: Commit**

### Task 3: Flag
Add `--csv`.

## Verification checklist
- [ ] The suite passes
"""
PI_PLANS = """\
# PLAN_v2 - Export

## Requirements
- `R-001`: Commas survive.

## Implementation Items
- `I-001`: Add a writer.
- `I-012`: Add a flag.

## Verifier Checklist
- [ ] `VC-001` covers `I-001`; pass condition: commas survive
"""
PROSE = """\
# Faster export

## Context
It is slow.

## Writer
Buffer the rows.
Flush at the end.

## Flag
Add `--fast`.

## Verification
- [ ] It takes under a second
"""


def titles(text):
    return [task.title for task in read_foreign_plan(text, "plan.md").tasks_to_do]


def loaded(tmp_path, content):
    path = tmp_path / "plan.md"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_plan(path, "plan.md")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- [ ] A\n* [X] Done\n+ [] B\n1. [ ] C\n[ ] D\n☐ E\n☑ Done", list("ABCDE")),
        ("- [ ] Add a\n  long line\n  - a remark\n- [ ] B", ["Add a long line", "B"]),
        ("- Server\n\t- [ ] A\n- Client\n\t- [ ] B\n- [x](link) is none", ["A", "B"]),
        ("- [ ] A\n<!--\n- [ ] No\n-->\n~~~\n- [ ] No\n~~~\n- [ ] B", ["A", "B"]),
        ("```markdown\n# T\n- [ ] A\n```", ["A"]),
        ("## 1. Code\n- [ ] 1.1 A\n## 2. Verification\n- [ ] 2.1 B", ["1.1 A", "2.1 B"]),
        ("## Code\n- [ ] A\n## Tests\n- [ ] B\n## Acceptance criteria\n- [ ] No", ["A", "B"]),
        ("# Task 7: T\n## Steps\n1. A\n   - a\n2. B\n## Risks\n1. No", ["A", "B"]),
        ("# T\n## Changes\n### 1. A\n### 2. B\n## Testing\n- [ ] No", ["1. A", "2. B"]),
        ("# T\n## Step 1: A\n- [ ] a\n## Step 2: B\n- [ ] b", ["Step 1: A", "Step 2: B"]),
        ("# T\n## Phase 1\nA\n## Phase 2\nB", ["Phase 1", "Phase 2"]),
        ("# T\n## [ ] A\nText\n## [x] Done\n## [ ] B", ["A", "B"]),
        ("Do this:\n1. A\n2. B", ["A", "B"]),
        ("---\ntodos:\n- content: A\n- {content: B, status: completed}\n---\n# T", ["A"]),
        ("---\ntags:\n- [ ] No\n---\n- [ ] A", ["A"]),
        ("- [x] A\n- [x] B", ["A", "B"]),
        (KIRO, ["2. Store rows", "3. Export", "10. Benchmark (optional)"]),
        (SUPERPOWERS, ["Task 1: Writer", "Task 3: Flag"]),
        ("- [ ] A\n\n```\n", ["A"]),
        (PROSE, []),
        ("- [ ] A\n```\n- [ ] Perhaps a task", []),
    ],
)
def test_tasks_are_read_where_the_shape_is_plain(text, expected):
    assert titles(text) == expected


def test_parallel_tasks_wait_for_the_last_phase_and_for_what_they_name():
    tasks = read_foreign_plan(SPEC_KIT, "tasks.md").tasks_to_do
    assert {task.id: task.after for task in tasks} == {
        "I-002": None,
        "I-003": ("I-002",),
        "I-004": ("I-002",),
        "I-005": ("I-002", "I-003"),
        "I-006": ("I-002", "I-003", "I-004", "I-005"),
        "I-007": None,
    }
    assert tasks[1].detail == "Under: Phase 2: Writers"


def test_what_is_nested_in_a_task_is_its_detail():
    store, export, _ = read_foreign_plan(KIRO, "tasks.md").tasks_to_do
    assert store.detail.endswith("- [ ] 2.2 Add the index\n  - _Requirements: 2.4_")
    assert "3.1 Test the export" in export.detail
    writer, _ = read_foreign_plan(SUPERPOWERS, "plan.md").tasks_to_do
    assert writer.detail.endswith("### Task 9: An example\n```\n\n- [ ] **Step 2: Commit**")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(tmp_path, encoding):
    from_windows = loaded(tmp_path, SPEC_KIT.replace("\n", "\r\n").encode(encoding))
    assert from_windows.tasks == loaded(tmp_path, SPEC_KIT).tasks
    assert from_windows.title == "Tasks: Export"


@pytest.mark.parametrize(("old", "new"), [("pass condition", "pass"), ("s `I-001`", "s `R-001`")])
def test_pi_plans_is_foreign_only_while_it_has_no_command(tmp_path, old, new):
    text = PI_PLANS.replace(old, new)
    assert [task.id for task in loaded(tmp_path, text).tasks_to_do] == ["I-001", "I-012"]
    with pytest.raises(UserError, match="line 11"):
        loaded(tmp_path, f"{text.rstrip()}; run: `pytest`")


def test_a_pi_plan_that_we_can_read_still_gets_commands_proposed(tmp_path):
    theirs = f"{PI_PLANS.rstrip()}; evidence: the log; metric: no failure"
    assert isinstance(loaded(tmp_path, theirs), PlanImported)
    ours = theirs.replace("PLAN_v2 - ", "").replace("`R-001`: ", "")
    for text in (ours, f"{theirs}; run: `pytest`"):
        assert loaded(tmp_path, text).document.plan.checks
    saved = tmp_path / ".pilothouse/plans/export"
    saved.mkdir(parents=True)
    assert loaded(saved, theirs).document.plan.checks


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("s `I-001`", "s `I-002`"),
        ("Implementation Items", "Implementaton Items"),
        ("Verifier Checklist", "Verifer List"),
        ("`I-012`: ", ""),
        ("commas survive", "commas survive; rnu: `pytest`"),
    ],
)
def test_a_slip_in_our_own_format_is_still_an_error(tmp_path, old, new):
    with pytest.raises(UserError, match=r"plan\.md, line \d"):
        loaded(tmp_path, PI_PLANS.replace(old, new))


def test_our_format_quoted_in_another_does_not_make_it_ours(tmp_path):
    text = f"- [ ] Parse this:\n```\n{PI_PLANS}```\n"
    assert isinstance(loaded(tmp_path, text), PlanImported)


def test_hundreds_of_tasks_are_read_and_the_request_stays_in_bounds():
    source = read_foreign_plan("- [ ] Do one more thing\n" * 900, "todo.md")
    request = request_to_draft(source, 4000)
    assert "900 tasks: I-001 to I-900" in request
    assert "Read the rest in todo.md" in request
    assert len(request) < 5500
    with pytest.raises(UserError, match="Split it"):
        read_foreign_plan("- [ ] A\n" * 2001, "todo.md")


def test_cited_lines_are_copied_and_parts_that_no_task_takes_are_named():
    source = read_foreign_plan(PROSE, "plan.md")
    drafted = Plan(title="T", tasks=(Task(id="I-001", title="Buffer", detail="Lines 6-8."),))
    plan = held_to_file(drafted, source, may_depart=False)
    assert plan.tasks[0].detail.endswith("Buffer the rows.\nFlush at the end.")
    assert "Add `--fast`" in plan.detail
    assert "Buffer the rows" not in plan.detail
    assert "Flag (line 11)" in departures(plan, source)[0]
    assert "Writer" not in departures(plan, source)[0]
    assert held_to_file(plan, source, may_depart=False) == plan


def test_a_bare_heading_that_no_task_takes_is_named_and_kept():
    source = read_foreign_plan("# T\n## Add a writer\n## Add a flag\n", "plan.md")
    drafted = Plan(title="T", tasks=(Task(id="I-001", title="Writer", detail="Line 2"),))
    plan = held_to_file(drafted, source, may_depart=False)
    assert plan.detail.endswith("\n\n## Add a flag")
    assert departures(plan, source) == ["In no task, and kept as background: Add a flag (line 3)."]


LINES = sorted({*(SPEC_KIT + KIRO + SUPERPOWERS + PROSE).split("\n"), "---", "<!--", "## Steps"})


@settings(max_examples=60)
@given(st.lists(st.sampled_from(LINES), max_size=25))
def test_every_open_box_is_in_a_task_or_the_background_and_survives_our_file(lines):
    source = read_foreign_plan("\n".join(lines), "plan.md")
    tasks = source.tasks_to_do or (Task(id="I-001", title="The model's"),)
    plan = held_to_file(Plan(title="T", tasks=tasks), source, may_depart=False)
    written = write_plan(plan)
    assert parse_plan(written, "").plan.tasks == plan.tasks
    if not any(one.done for one in source.tasks):
        for line in lines:
            assert line.partition("- [ ] ")[2] in written
