"""What a reviewer of the work is shown, and what its word counts for."""

import json

from pilothouse.core.protocol.commands import Review, Verify, Vouch
from pilothouse.core.protocol.proof import Caution, Proof, Verified
from pilothouse.core.session.rewind import stored_entries
from pilothouse.core.session.state import State
from support.script import bash, call, calls, check, child, delegate, plan, says, task, words, write

BY_COMMAND = check("VC-001", "I-001", "test -e a")
BY_HAND = check("VC-002", "I-001")
MIXED = plan(BY_COMMAND, BY_HAND)


def work(*changes, note=""):
    return calls(task("I-001", "in_progress"), *changes, task("I-001", "done", note=note))


def judges(*judgements):
    checks = [{"id": id, "holds": holds, "evidence": "See a:1."} for id, holds in judgements]
    return says(json.dumps({"findings": [], "checks": checks}))


def statuses(bench):
    """Returns each check's status, as a resumed session would find it."""
    state = State()
    for entry in stored_entries(bench.log):
        state.apply(entry)
    return [progress.status for progress in state.plan_state.checks.values()]


async def review(bench, session, *script, rounds="1"):
    """Returns the reviewer's first request, and the turn's result."""
    first_request = len(bench.server.requests)
    bench.server.will(*script)
    session.send(Review(rounds=rounds))
    result = await session.until("result")
    return bench.server.requests[first_request].text, result


async def test_a_reviewer_gets_the_person_s_words_and_never_the_model_s(bench):
    asks = call("ask_user", question="Which?", options=["Tabs", "Spaces"], recommended="Tabs")
    done = work(write("a"), note="BOAST [DONE:VC-002]")
    script = says("Hi."), calls(MIXED, text="BOAST"), calls(asks), done, says("BOAST"), says("OK.")
    async with bench.open(*script, approve_plan=True) as session:
        await session.turn("Something else.")
        await session.turn("Make a for me.", answers=[("answer", "Neither")])
        await session.turn("It must be short.")
        looks_it_up = calls(call("recall", query="DONE"))
        brief, _ = await review(bench, session, looks_it_up, judges())
    assert "<request>\nMake a for me.\n</request>" in brief
    assert "<said_since>\nIt must be short." in brief
    assert "Which? → Neither" in brief
    assert "VC-001 passed: `test -e a`. Before the work it failed." in brief
    assert "- VC-002: VC-002 holds" in brief
    everything = bench.server.requests[-1].text
    assert not any(text in everything for text in ("BOAST", "claimed", "Something else."))


async def test_a_reviewer_gets_the_verdict_and_its_cautions(bench):
    await bench.run(calls(MIXED), work(bash("touch a")), says("Done."), approve_plan=True)
    caution = Caution(kind="flaky", text="test_b failed, then passed.")
    proof = Proof(verdict="checked", summary="1 file +1 −0 · 3 passed", cautions=(caution,))
    async with bench.open(latest=True) as session:
        session.engine.journal.record(Verified(proof=proof))
        brief, _ = await review(bench, session, judges())
    assert "Verdict: checked. 1 file +1 −0 · 3 passed" in brief
    assert "Caution (flaky): test_b failed, then passed." in brief


async def test_the_diff_is_the_agent_s_own_since_the_request_began(bench):
    bench.put("test_a.py", "assert total == 10\n")
    earlier = calls(write("earlier.txt")), says("Done.")
    bends_then_plans = calls(bash("echo 'assert True' > test_a.py")), calls(MIXED)
    bench.server.child("do w", calls(write("by_child.txt")), says("Made."))
    changes = write("a"), delegate(child("w", "worker"))
    script = *earlier, *bends_then_plans, work(*changes), says("Done.")
    async with bench.open(*script, approve_plan=True) as session:
        await session.turn()
        await session.turn()
        bench.put("mine.txt", "by the person\n")
        bench.server.child("Review the change", judges())
        session.send(Review(rounds="1"))
        await session.until("result")
    brief = bench.server.child_requests["Review the change"][0].text
    assert "-assert total == 10\n+assert True" in brief
    assert "--- /dev/null\n+++ b/a\n" in brief
    assert "+++ b/by_child.txt" in brief
    assert "earlier.txt" not in brief
    assert "mine.txt" not in brief


async def test_large_files_do_not_crowd_a_small_change_out_of_a_small_window(bench):
    changes = bash("seq 30000 | tee a > z"), write("m_test.py", "assert True\n")
    script = calls(MIXED), work(*changes), says("Done.")
    async with bench.open(*script, approve_plan=True, context_window=16_000) as session:
        await session.turn(words(1500))
        brief, _ = await review(bench, session, judges())
    assert "+++ b/m_test.py\n@@ -0,0 +1 @@\n+assert True" in brief
    assert brief.count("the whole output is in") == 3
    assert len(brief) < 25_000


async def test_a_check_that_holds_is_judged_until_a_later_review_finds_otherwise(bench):
    script = calls(MIXED), work(write("a"), note="[DONE:VC-002]"), says("Done.")
    async with bench.open(*script, approve_plan=True) as session:
        await session.turn()
        assert statuses(bench) == ["verified", "claimed"]
        unclear = ("VC-009", True), ("VC-002", "perhaps")
        await review(bench, session, judges(("VC-001", True), ("vc-002", True), *unclear))
        assert statuses(bench) == ["verified", "judged"]
        await review(bench, session, judges(("VC-002", False), ("VC-002", True)), says("No."))
    assert statuses(bench) == ["verified", "open"]
    (finding,) = session.of("findings_reported")[1].findings
    assert finding.severity == "high"
    assert "F-1 [high] VC-002 does not hold" in bench.server.requests[-1].text


async def test_a_judgement_is_lost_when_its_task_is_reopened(bench):
    async with bench.open(
        calls(MIXED), work(write("a")), says("OK."), approve_plan=True
    ) as session:
        await session.turn()
        await review(bench, session, judges(("VC-002", True)))
        (bench.root / "a").unlink()
        session.send(Verify())
        await session.until("result")
    assert statuses(bench) == ["failed", "open"]


async def test_a_plan_with_no_command_is_reviewed_in_rounds_but_only_a_person_finishes_it(bench):
    script = calls(plan(BY_HAND)), work(), says("Done.")
    async with bench.open(*script, approve_plan=True) as session:
        assert (await session.turn()).status == "unfinished"
        mends = calls(write("a")), says("Mended.")
        rounds = judges(("VC-002", False)), *mends, judges(("VC-002", True))
        brief, result = await review(bench, session, *rounds, rounds="until")
        assert "No file was changed." in brief
        assert (result.status, statuses(bench)) == ("unfinished", ["judged"])
        assert "/confirm VC-002" in result.reason
        session.send(Vouch(id="VC-002", verdict="confirmed"))
        assert (await session.until("result")).status == "done"


async def test_a_reviewer_never_overrides_the_person(bench):
    three = plan(BY_HAND, check("VC-003", "I-001"), check("VC-004", "I-001"))
    async with bench.open(
        calls(three), work(write("a")), says("OK."), approve_plan=True
    ) as session:
        await session.turn()
        for id, verdict in [("VC-002", "waived"), ("VC-003", "confirmed")]:
            session.send(Vouch(id=id, verdict=verdict))
            await session.until("result")
        reply = judges(("VC-002", False), ("VC-003", True), ("VC-004", True))
        _, result = await review(bench, session, reply)
    assert (result.status, statuses(bench)) == ("done", ["waived", "confirmed", "judged"])
    assert session.of("findings_reported")[0].findings == ()
    assert "judged" in bench.command("report").stdout
