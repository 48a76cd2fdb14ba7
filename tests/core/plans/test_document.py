import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pilothouse.core.base.errors import UserError
from pilothouse.core.plans.document import parse_plan, write_plan
from pilothouse.core.protocol.plans import Check, Plan, Task

TEXT = """\
# Add CSV export

Any prose.

## Implementation Items
- `I-001`: Add a CSV writer.
- `I-002`: Expose it as --csv.

## Verifier Checklist
- [ ] `VC-001` covers `I-001`; pass condition: commas survive; run: `pytest -q a.py; make`
- [ ] `VC-002` covers `I-001` and `I-002`; pass condition: the help explains it
"""
PLAN = Plan(
    title="Add CSV export",
    detail="Any prose.",
    tasks=(
        Task(id="I-001", title="Add a CSV writer."),
        Task(id="I-002", title="Expose it as --csv."),
    ),
    checks=(
        Check(
            id="VC-001", covers=("I-001",), condition="commas survive", run="pytest -q a.py; make"
        ),
        Check(id="VC-002", covers=("I-001", "I-002"), condition="the help explains it"),
    ),
)


def parsed(text):
    return parse_plan(text, "PLAN.md").plan


def test_the_format_is_read_and_written_as_documented():
    assert parsed(TEXT) == PLAN
    assert write_plan(PLAN) == TEXT


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", "  \n"),
        ("\n", "\n\n"),
        ("# Add", "\ufeff# Add"),
        ("# Add CSV export", "---\nauthor: me\n---\nAdd CSV export\n==="),
        ("\n- ", "\n* "),
        ("\n- ", "\n  + "),
        ("\n- ", "\n• "),
        ("\n- ", "\n12. "),
        ("\n- ", "\n1) "),
        ("\n- ", "\n"),
        ("[ ] ", ""),
        ("- `I", "- [ ] `I"),
        ("`I-001`", "i-001"),
        ("`I-002`", "**I-002**"),
        ("`I-002`:", "**I-002:**"),
        ("`I-002`:", "I-002 –"),
        ("`I-002`:", "I-002"),
        ("`VC-001` covers", "vc‑001: Covers"),
        ("`", ""),
        (" and ", ", "),
        (" and ", " and\n  "),
        ("a CSV writer", "a CSV\nwriter"),
        ("-q a.py", "-q\n      a.py"),
        ("; pass condition", ";\n  Pass Condition"),
        ("; pass condition", "\n  - pass condition"),
        ("; pass condition", ";\n  pass\n  condition"),
        ("; run:", "\n    - **Run:**"),
        ("; run:", ", RUN:"),
        ("; run:", "； run："),
        ("make`", "make`."),
        (" `pytest -q a.py; make`", "\n  ```sh\n  pytest -q a.py; make\n  ```"),
        ("## Implementation Items", "### 2. implementation items:"),
        ("## Verifier Checklist", "**VERIFIER CHECKLIST**"),
        ("## Verifier Checklist", "Verifier Checklist\n---"),
        ("- `I-002`", "<!-- - I-009: Later. -->\n- `I-002`"),
        (TEXT, f"```markdown\n{TEXT}```\n"),
        (TEXT, "".join(f"    {line}\n" for line in TEXT.split("\n"))),
    ],
)
def test_a_hand_edited_file_gives_the_same_plan(old, new):
    assert parsed(TEXT.replace(old, new)) == PLAN


def test_further_fields_load_and_a_tick_is_noted():
    fields = "; evidence: the log; metric: 0 failures; access: Network; timeout: 1h 30m; run"
    plan = parsed(TEXT.replace("; run", fields).replace("[ ] `VC-002`", "[X] `VC-002`"))
    expected = {
        "remarks": "evidence: the log; metric: 0 failures",
        "access": "network",
        "timeout": 5400,
    }
    assert plan.checks[0] == PLAN.checks[0].model_copy(update=expected)
    assert plan.ticked == ("VC-002",)
    assert parsed(write_plan(plan)).checks == plan.checks


TWO = ("tests/a.py", "tests/b.py::test_c")


@pytest.mark.parametrize(
    ("written", "tests"),
    [
        ("; may change: `tests/a.py`, `tests/b.py::test_c`", TWO),
        ("; may change: tests/a.py,tests/b.py::test_c.", TWO),
        ("; May-Change: `tests/a.py` and tests/b.py::test_c", TWO),
        ("; may_change: tests/a.py, and tests/b.py::test_c, tests/a.py", TWO),
        ("; may change: tests/a.py tests/b.py::test_c", TWO),
        ("; may\n  change: tests/a.py and\n  tests/b.py::test_c", TWO),
        (", may change: tests/a.py and `tests/b.py::test_c`", TWO),
        ("\n  may change: `tests/a.py` `tests/b.py::test_c`", TWO),
        ("\n  - **May change:**\n    - tests/a.py\n    - `tests/b.py::test_c`", TWO),
        ("; may change: test_a[1, b and c_d], TestB/x", ("test_a[1, b and c_d]", "TestB/x")),
        (
            "; may change: a.js::adds and\n  removes, is empty",
            ("a.js::adds and removes", "is empty"),
        ),
        ("; may change: `cart › a, b;\n  run: c` and `d`", ("cart › a, b; run: c", "d")),
        ("; may change: none", ()),
    ],
)
@pytest.mark.parametrize("after", ["commas survive", "make`"])
def test_the_tests_that_may_change_are_read_as_people_write_them(after, written, tests):
    check = parsed(TEXT.replace(after, after + written)).checks[0]
    assert check == PLAN.checks[0].model_copy(update={"may_change": tests})


@pytest.mark.parametrize(
    "condition",
    [
        "rows are sorted, may change: the order of ties",
        "it is stable. May change: `total` and its callers",
        "it is stable; changes: none",
        "it is stable; may change later",
    ],
)
def test_prose_that_speaks_of_change_stays_prose(condition):
    check = parsed(TEXT.replace("commas survive", condition)).checks[0]
    assert check == PLAN.checks[0].model_copy(update={"condition": condition})


@pytest.mark.parametrize("blank", ["", " ", "   ", "\t"])
def test_a_command_keeps_the_spaces_of_a_blank_line(blank):
    command = f"git apply --check <<E\n-old\n{blank}\n+new\nE"
    check = PLAN.checks[0].model_copy(update={"run": command})
    plan = PLAN.model_copy(update={"checks": (check,)})
    assert parsed(write_plan(plan)) == plan


def test_an_example_in_a_fence_and_other_sections_are_prose():
    example = "```\n## Implementation Items\n- I-009: No.\n```"
    plan = parsed(TEXT.replace("Any prose.", example) + "\n## Risks\n- `I-001`: may be slow.\n")
    assert (plan.tasks, plan.checks) == (PLAN.tasks, PLAN.checks)
    assert "I-009" in plan.detail
    assert "may be slow" in plan.detail


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("`I-002`: E", "`I-001`: E", 7, "used 2 times"),
        ("and `I-002`", "and `I-007`", 11, "I-007, which is not a task"),
        ("`I-002`: E", "E", 7, "has no id"),
        ("Expose it as --csv.", "", 7, "has no text"),
        ("`VC-002` covers", "`VC-002` is for", 11, "not a check"),
        ("; run:", "; rnu:", 10, "Did you mean 'run:'"),
        ("; run:", "; run", 10, "Did you mean 'run:'"),
        ("; run:", " run:", 10, "semicolon"),
        ("commas", "`commas", 10, "backtick"),
        ("make`", "make` and `false`", 10, "one command"),
        ("make`", "make`; run: `false`", 10, "twice"),
        ("`pytest -q a.py; make`", "", 10, "no command"),
        ("make`", "make`; timeout: soon", 10, "timeout cannot be"),
        ("make`", "make`; access: root", 10, "network or full"),
        ("make`", "make`; may change: `test_a` in `a.py`", 10, "only files or ids"),
        ("Verifier Checklist", "Verifer List", 10, "not an item of either list"),
        ("- `I-002`: Expose it as --csv.", "- `I-002`: E.\n\n| I-003 | More |", 9, "I-003 is not"),
        ("- [ ] `VC-002`", "\n```\n- [ ] `VC-002`", 12, "never closed"),
        (TEXT, "", 1, "at least one task"),
    ],
)
def test_a_fault_is_an_error_with_its_line(old, new, line, message):
    with pytest.raises(UserError, match=f"PLAN.md, line {line}: .*{message}"):
        parsed(TEXT.replace(old, new))


def test_a_task_that_no_check_covers_is_pointed_out():
    assert parse_plan(TEXT.replace(" and `I-002`", ""), "").warnings == ["No check covers I-002."]


PIECES = [*"`;:,.\\|*-_# \na語", "```", "run:", "; timeout: ", "pass condition:", "<!--", "I-001"]
PIECES += ["## Verifier Checklist\n", "- VC-9 covers I-1", "none", "~~~"]
PIECES += ["; may change: ", " and ", "[", "]", "::"]
awkward = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)
one_line = awkward.map(lambda text: " ".join(f"{text} x".split()))
names = awkward.map(lambda text: " ".join(text.split())).filter(bool)
name_lists = st.lists(names, max_size=3, unique=True)


@given(one_line, one_line, awkward, awkward.map(lambda text: text.strip() or None), name_lists)
def test_whatever_a_model_writes_survives_the_file(title, condition, detail, run, tests):
    fields = {"condition": condition, "run": run, "timeout": 0.5, "may_change": tests}
    checks = (Check(id="VC-001", covers=("I-001",), **fields),)
    plan = Plan(title="T", detail=detail, tasks=(Task(id="I-001", title=title),), checks=checks)
    read_back = parsed(write_plan(plan))
    assert (read_back.tasks, read_back.checks) == (plan.tasks, plan.checks)


@given(st.integers(0, len(TEXT)), awkward)
def test_any_damage_gives_a_plan_or_an_error_with_a_line(position, damage):
    try:
        assert parsed(TEXT[:position] + damage + TEXT[position:]).tasks
    except UserError as error:
        assert str(error).startswith("PLAN.md, line ")


def test_plan_check_prints_the_plan_or_its_faults(bench):
    bench.put("good.md", TEXT.encode("utf-16"))
    listed = json.loads(bench.command("plan", "check", "good.md", "--json").stdout)
    assert listed["tasks"][1] == {"id": "I-002", "title": "Expose it as --csv."}
    assert [check["run"] for check in listed["checks"]] == ["pytest -q a.py; make", None]
    bench.put("bad.md", TEXT.replace("and `I-002`", "and I-3"))
    bench.put("huge.md", "x" * 2_000_000)
    for name, message in [
        ("bad.md", "line 11"),
        ("none.md", "no plan file"),
        ("huge.md", "over 1 MB"),
        (".", "not a file"),
    ]:
        process = bench.command("plan", "check", name)
        assert process.returncode == 2
        assert message in process.stderr
