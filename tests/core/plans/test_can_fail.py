"""A check that cannot fail is refused at every way in, but a stored plan keeps opening."""

import pytest

from pilothouse.core.protocol.commands import DecideDraft, Implement, Submit
from support.script import calls, check, insists, plan, says, task, write

SOUND = plan(check("VC-001", "I-001", "test -e a || false"))
WORK = calls(task("I-001", "in_progress"), write("a"), task("I-001", "done"))
FILE = """# Make a
## Implementation Items
- I-001: Write the file a
## Verifier Checklist
- VC-001 covers I-001; pass condition: it is there; run: `test -e a || true`
"""
FAULT = "line 5: VC-001 cannot fail. `|| true`"


def store_as_an_earlier_release_would(bench):
    """Makes the check of the session's plan one that cannot fail. Returns the plan's file."""
    (file,) = bench.root.glob(".pilothouse/plans/*/PLAN_v1.md")
    for path in (bench.log, file):
        path.write_text(path.read_text().replace("|| false", "|| true"))
    return file


async def test_the_model_is_told_which_check_cannot_fail_and_nothing_is_saved(bench):
    faulty = plan(check("VC-001", "I-001", "test -e a"), check("VC-002", "I-001", "make || true"))
    run = await bench.run(calls(faulty), calls(SOUND), answers=["save"])
    assert "VC-002 cannot fail. `|| true`" in run.outputs[0]
    assert "VC-001" not in run.outputs[0]
    assert [draft.version for draft in run.of("plan_drafted")] == [1]


async def test_an_edit_is_refused_with_its_line_and_is_not_lost(bench):
    async with bench.open(calls(SOUND)) as session:
        session.send(Submit(text="go"))
        await session.answer("edit", FILE)
        again = await session.answer("save")
    assert FAULT in again.problem
    assert (again.version, again.text) == (1, FILE.strip())


@pytest.mark.parametrize("name", ["mine.md", ".pilothouse/plans/old/PLAN_v1.md"])
async def test_a_file_is_refused_with_its_line(bench, name):
    bench.put(name, FILE)
    async with bench.open() as session:
        session.send(Implement(file=name))
        await session.until("notice", lambda notice: f"{name}, {FAULT}" in notice.text)
    assert not session.of("plan_drafted")


def test_the_command_line_names_the_fault_and_starts_no_session(bench):
    bench.put("mine.md", FILE)
    for ended in bench.command("plan", "check", "mine.md"), bench.headless("--plan", "mine.md"):
        assert ended.returncode == 2
        assert f"mine.md, {FAULT}" in ended.stderr
    assert not list(bench.home.rglob("log.jsonl"))


async def test_a_stored_draft_still_opens_with_a_warning(bench):
    await bench.run(calls(SOUND), answers=["save"])
    file = store_as_an_earlier_release_would(bench)
    async with bench.open(latest=True, plan=file) as session:
        session.send(DecideDraft())
        question = await session.answer("save")
    assert question.version == 1
    assert any("VC-001 cannot fail" in warning for warning in question.warnings)


async def test_a_stored_plan_goes_on_and_a_revision_may_keep_its_check(bench):
    await bench.run(calls(SOUND), insists("Later."), approve_plan=True)
    store_as_an_earlier_release_would(bench)
    revision = plan(check("VC-001", "I-001", "test -e a || true"), check("VC-002", "I-001", "ls a"))
    async with bench.open(calls(revision), WORK, says("Done."), latest=True) as session:
        session.send(Implement())
        assert (await session.answer("approve")).version == 2
        assert (await session.until("result")).status == "done"
