"""Questions, files, revisions, critiques and reviews: all that a person decides."""

import json

import pytest

from pilothouse.core.protocol.commands import (
    Compact,
    DecideDraft,
    Implement,
    Interrupt,
    Replan,
    Review,
    Submit,
)
from pilothouse.core.protocol.questions import Answer, Start
from support.bench import json_lines
from support.script import (
    Fails,
    bash,
    call,
    calls,
    check,
    hangs,
    insists,
    plan,
    says,
    task,
    words,
    write,
)

ONE = plan(check("VC-001", "I-001", "test -e a"))
WORK = calls(task("I-001", "in_progress"), write("a"), task("I-001", "done"))
FILE = """# Make a
## Implementation Items
1. I-001: Write the file a
## Verifier Checklist
- [x] VC-001 covers I-001; pass condition: it is there; run: test -e a
"""


def asks(question):
    return call("ask_user", question=question, options=["Tabs", "Spaces"], recommended="spaces")


def finds(*severities, questions=()):
    found = [{"severity": s, "evidence": f"a:1 is {s}", "fix": "Mend it."} for s in severities]
    return says(f"Here:\n```json\n{json.dumps({'findings': found, 'questions': questions})}\n```")


def responding(*ids):
    responses = [{"id": id, "accepted": id == "F-1", "reason": "Just so."} for id in ids]
    return call("plan_write", **ONE.arguments, responses=responses)


def plan_file(bench, version=1):
    """The folder's date is not compared with today's, since midnight may have passed."""
    (folder,) = bench.root.glob(".pilothouse/plans/????-??-??-make-the-files")
    return folder / f"PLAN_v{version}.md"


async def test_decisions_are_kept_and_taking_recommendations_approves_nothing(bench):
    script = calls(asks("One?"), asks("Two?"), asks("Three?")), calls(ONE)
    answers = [("answer", "Neither"), "recommend_the_rest", "save"]
    run = await bench.run(*script, answers=answers, mode="plan")
    assert run.result.status == "needs_approval"
    assert not run.of("plan_approved")
    assert "One? → Neither\n- Two? → Spaces (the rec" in plan_file(bench).read_text()
    assert "Three? → Spaces" in plan_file(bench).read_text()


async def test_a_headless_run_takes_the_recommendation_and_records_that(bench):
    run = await bench.run(calls(asks("One?")), says("OK."), attended=False)
    assert (run.of("decided")[0].answer, run.of("decided")[0].by) == ("Spaces", "recommendation")


def test_a_run_starts_from_a_plan_file(bench):
    bench.put("mine.md", FILE)
    assert bench.headless("--plan", "mine.md").returncode == 3
    assert bench.headless("--plan", "none.md").returncode == 2
    assert bench.server.requests == []
    bench.server.will(says("Sure."), WORK, says("Done."))
    options = "--plan", "mine.md", "--approve-plan", "--approval", "auto", "--json"
    ended = bench.headless("be quick", *options)
    assert ended.returncode == 0
    assert "Write the file a" in bench.server.requests[0].text
    assert [e["ok"] for e in json_lines(ended.stdout) if e["type"] == "check_finished"] == [
        False,
        True,
    ]


async def test_a_plan_saved_for_later_is_taken_up_in_place(bench):
    await bench.run(calls(ONE), answers=["save"])
    async with bench.open(WORK, says("Done.")) as session:
        session.send(Implement(file=str(plan_file(bench))))
        await session.answer("approve")
        assert (await session.until("result")).status == "done"
    assert list(bench.root.glob(".pilothouse/plans/*/*")) == [plan_file(bench)]


async def test_an_edit_is_a_new_version_and_a_faulty_one_is_not_lost(bench):
    async with bench.open(calls(ONE), WORK, says("Done.")) as session:
        session.send(Submit(text="go"))
        await session.answer("edit", FILE.replace("covers I-001", "covers I-002"))
        again = await session.answer("edit", FILE)
        assert "line 5" in again.problem
        assert "covers I-002" in again.text
        second = await session.answer("approve")
        assert (second.version, second.since) == (2, 1)
        assert "+`I-001`: Write the file a" in second.changes
        assert (await session.until("result")).status == "done"
    assert plan_file(bench, 2).read_text() == FILE
    assert "Do I-001" in plan_file(bench).read_text()


async def test_an_edit_made_behind_the_dialog_is_never_approved_unseen(bench):
    async with bench.open(calls(ONE)) as session:
        session.send(Submit(text="go"))
        asked = await session.until("question_asked")
        plan_file(bench).write_text(FILE)
        session.send(Answer(question=asked.id, choice="approve"))
        assert (await session.answer("save")).version == 2
    assert not session.of("plan_approved")


async def test_an_edit_of_an_approved_plan_waits_for_approval(bench):
    async with bench.open(calls(ONE), insists("Later."), says("So."), approve_plan=True) as session:
        await session.turn()
        plan_file(bench).write_text(FILE)
        await session.turn("well?")
        assert "file was edited" in session.notices
        assert len(session.of("plan_drafted")) == 1
        session.send(DecideDraft())
        assert (await session.answer("save")).version == 2


async def test_the_tests_that_may_change_are_shown_wherever_the_plan_is(bench):
    tests = ["tests/a.py", "b.py::test_c[1, 2]"]
    wider = plan(check("VC-001", "I-001", "test -e a", may_change=[*tests, " tests/a.py"]))
    async with bench.open(calls(ONE), calls(wider), WORK, says("Done.")) as session:
        session.send(Submit(text="go"))
        await session.answer("send_back")
        asked = await session.until("question_asked")
        session.send(Answer(question=asked.id, choice="approve", start=Start(clean_context=True)))
        await session.until("result")
    assert asked.question.plan.checks[0].may_change == tuple(tests)
    assert "may change: `tests/a.py`, `b.py::test_c[1, 2]`" in asked.question.changes[-1]
    assert "may change: tests/a.py, b.py::test_c[1, 2]" in bench.server.requests[2].text
    listed = bench.command("plan", "check", str(plan_file(bench, 2))).stdout
    assert "    may change: b.py::test_c[1, 2]\n" in listed


async def test_an_id_that_was_dropped_is_never_reused(bench):
    first = plan(tasks=("I-001", "I-002"))
    reused = plan(tasks=("I-001", "I-002"))
    reused.arguments["tasks"][1]["title"] = "Something else"
    script = calls(first), calls(plan()), calls(reused), says("Oh.")
    run = await bench.run(*script, answers=["send_back", "send_back"])
    assert "used I-002 for something else" in run.outputs[-1]


async def test_a_plan_that_is_sent_back_leaves_no_gap_to_work_in(bench):
    run = await bench.run(calls(ONE), calls(write("a")), says("Oh."), answers=["send_back"])
    assert run.outcomes[-1] == "refused"


async def test_approval_can_set_the_level_the_model_and_a_clean_context(bench):
    bench.put("big", "long exploration")
    script = calls(call("read", path="big"), ONE), WORK, says("Done.")
    async with bench.open(*script, approval="ask") as session:
        session.send(Submit(text="my request"))
        asked = await session.until("question_asked")
        session.send(Answer(question=asked.id, choice="approve", start=Start(model="nobody/x")))
        asked = await session.until("question_asked")
        assert "no provider" in asked.question.problem
        start = Start(approval="auto", model="compat/other", clean_context=True, baseline=False)
        comments = {"I-001": "Keep it short."}
        session.send(Answer(question=asked.id, choice="approve", start=start, comments=comments))
        assert (await session.until("result")).status == "done"
    request = bench.server.requests[1]
    assert request.body["model"] == "other"
    assert "long exploration" not in request.text
    assert all(text in request.text for text in ("my request", "test -e a", "I-001: Keep it"))
    assert len(session.of("check_finished")) == 1
    async with bench.open(latest=True, approval=None) as session:
        assert session.of("ready")[0].approval == "auto"


async def test_each_finding_of_a_critique_must_be_answered_in_the_next_version(bench):
    critics = finds("low", questions=["Why a?"]), finds("critical"), Fails(401)
    script = calls(ONE), *critics, calls(responding("F-1")), calls(responding("F-1", "f-2", "F-3"))
    run = await bench.run(*script, answers=[("critique", "3"), "save"])
    assert [f.severity for f in run.of("findings_reported")[0].findings] == [
        "high",
        "low",
        "question",
    ]
    assert "F-2 [low]" in run.outputs[1]
    assert "F-1" not in run.outputs[1]
    assert "is critical Fix: Mend it. **Accepted:** Just so." in plan_file(bench, 2).read_text()
    assert "Why a? **Rejected:**" in plan_file(bench, 2).read_text()
    assert run.result.usage.output_tokens == 50


async def test_a_reviewer_is_fresh_and_cannot_change_anything(bench):
    script = calls(ONE, text="My secret reasoning."), calls(write("x"), bash("touch y")), finds()
    run = await bench.run(*script, answers=["critique", "save"])
    assert "secret" not in bench.server.requests[1].text
    assert "test -e a" in bench.server.requests[1].text
    assert [path.name for path in bench.root.iterdir()] == [".pilothouse"]
    assert "nothing to change" in run.of("question_asked")[-1].question.problem


async def test_escape_stops_the_reviewers_and_the_draft_stays(bench):
    async with bench.open(calls(ONE), hangs(), hangs()) as session:
        session.send(Submit(text="go"))
        await session.answer("critique", "2")
        await session.until("agent_started", lambda event: event.agent == "reviewer-2")
        session.send(Interrupt())
        await session.until("result")
        assert [event.outcome.verdict for event in session.of("agent_finished")] == ["stopped"] * 2
        session.send(DecideDraft())
        assert (await session.answer("save")).version == 1


@pytest.mark.parametrize(
    ("choice", "reviews", "rounds"),
    [
        ("2", [finds("low")] * 5, 2),
        ("3", [finds("high"), finds()], 2),
        ("until", [finds("high"), finds("medium"), finds("high")], 2),
        ("until", [finds("high")] * 7, 5),
    ],
)
async def test_a_review_runs_the_rounds_that_were_chosen(bench, choice, reviews, rounds):
    async with bench.open(
        calls(ONE), WORK, says("Done."), approve_plan=True, offer_review=True
    ) as session:
        assert (await session.turn()).status == "done"
        bench.server.will(*(reply for review in reviews for reply in (review, says("Left as is."))))
        await session.answer(choice)
        assert (await session.until("result")).status == "done"
    assert len(session.of("findings_reported")) == rounds
    assert len(session.of("question_asked")) == 1
    assert "+++ b/a" in bench.server.requests[3].text


async def test_a_fix_that_breaks_a_check_undoes_done(bench):
    async with bench.open(calls(ONE), WORK, says("Done."), approve_plan=True) as session:
        await session.turn()
        bench.server.will(
            says("Looks bad."), says("Really."), calls(bash("rm a")), insists("Fixed.")
        )
        session.send(Review(rounds="1"))
        assert (await session.until("result")).status == "unfinished"
    assert session.of("findings_reported")[0].findings[0].evidence == "Looks bad."


async def test_the_offer_of_a_review_gives_way_to_the_next_message(bench):
    script = calls(ONE), WORK, says("Done."), says("Hello.")
    async with bench.open(*script, approve_plan=True, offer_review=True) as session:
        await session.turn()
        await session.until("question_asked")
        assert json.loads(bench.command("sessions", "--json").stdout)[0]["status"] == "done"
        assert (await session.turn("hi")).text == "Hello."
    assert len(session.of("question_closed")) == 1


async def test_a_replan_keeps_the_plan_through_a_compaction_and_a_resume(bench):
    two = plan(*ONE.arguments["checks"], tasks=("I-001", "I-002"))
    script = calls(asks("One?"), two, text=words(3000)), WORK, insists("Later.")
    async with bench.open(*script, approve_plan=True, attended=False) as session:
        await session.turn()
        session.send(Compact())
        await session.until("result")
        assert "I-001 [done]" in session.of("compacted")[0].summary
        assert "One? → Spaces" in session.of("compacted")[0].summary
    async with bench.open(calls(ONE), says("Done."), latest=True) as session:
        session.send(Replan(text="drop the second"))
        assert (await session.answer("approve")).changes == ("-`I-002`: Do I-002",)
        assert (await session.until("result")).status == "done"
    assert "One? → Spaces" in plan_file(bench, 2).read_text()
