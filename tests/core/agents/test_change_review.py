"""Fresh reviewers read the changes in any scope, and their findings become comments."""

import json
import re

import pytest

from pilothouse.core.agents.finding_places import place_finding
from pilothouse.core.protocol.changes import ChangedFile, FileChangeShown
from pilothouse.core.protocol.commands import Interrupt, Submit
from pilothouse.core.protocol.comments import DropComment, SendComments
from pilothouse.core.protocol.reviews import ReviewChanges
from pilothouse.core.session.places import describe_place
from support.bench import eventually
from support.script import Fails, calls, hangs, says, words, write

OLD = "def total(cart):\n    assert cart\n    return sum(cart)\n"
NEW = "def total(cart):\n    return sum(cart) - 1\n"


def finds(*evidence, severity="high"):
    findings = [{"severity": severity, "evidence": one, "fix": "Mend it."} for one in evidence]
    return says(json.dumps({"findings": findings}))


async def review(bench, session, *replies, scope=""):
    """Returns the turn's result."""
    bench.server.will(*replies)
    session.send(ReviewChanges(scope=scope))
    return await session.until("result")


async def test_findings_wait_as_comments_until_they_are_sent_on_or_dismissed(bench):
    bench.put("shop/cart.py", OLD)
    async with bench.open(calls(write("a.py", NEW)), says("BOAST")) as session:
        await session.turn("Add a total.")
        result = await review(bench, session, finds("a.py:2 Off by one.", "a.py:1 No types."))
        brief = bench.server.requests[-1].text
        kept, dismissed = session.of("comment_added")
        session.send(DropComment(comment=dismissed.id))
        await review(bench, session, finds("a.py:2 Off by one."), scope="turn")
        assert session.engine.journal.state.comments.scope_of_findings.kind == "turn"
        second_brief = bench.server.requests[-1].text
        bench.server.will(says("Mended."))
        session.send(SendComments())
        await session.until("result")
    assert result.status == "done"
    assert "Add a total." in brief
    assert "2 +    return sum(cart) - 1" in brief
    assert "BOAST" not in brief
    assert kept.place.quote == ("    return sum(cart) - 1",)
    assert "- a.py:1 No types." in second_brief
    to_the_agent = bench.server.requests[-1].text
    assert to_the_agent.count("a.py:2 (finding, high)") == 1
    assert "No types." not in to_the_agent


async def test_a_reviewer_can_write_nothing_and_is_shown_no_private_file(bench):
    bench.commit_all()
    bench.put("a.py", NEW)
    bench.put(".env", "PASSWORD=PLAIN\n")
    bench.put("notes/diary.txt", "DIARY\n")
    bench.put("yarn.lock", "LOCKED\n")
    async with bench.open(deny=["read(notes/**)"], approval="auto") as session:
        await review(bench, session, calls(write("b.py")), finds())
    everything = bench.server.requests[-1].text
    assert "return sum(cart) - 1" in everything
    assert not re.search("PLAIN|DIARY|LOCKED", everything)
    assert session.of("review_started")[0].passed_over == {
        ".env": "private",
        "notes/diary.txt": "private",
        "yarn.lock": "generated",
    }
    assert not (bench.root / "b.py").exists()


def large_change(bench):
    bench.commit_all()
    lines = [f"value_{number} = compute({number})" for number in range(2500)]
    bench.put("a.py", "\n".join(lines))
    bench.put("z.py", NEW)
    return [*lines, "    return sum(cart) - 1"]


async def test_every_line_of_a_diff_that_is_larger_than_the_window_is_read(bench):
    lines = large_change(bench)
    async with bench.open(context_window=16_000) as session:
        result = await review(bench, session, *[finds()] * 20)
    assert result.status == "done"
    assert len(bench.server.requests) == session.of("review_started")[0].reviewers > 4
    bench.server.script.clear()
    shown = [re.findall(r"(?m)^\d+ \+(.*)$", request.text) for request in bench.server.requests]
    assert set(lines) <= {line for part in shown for line in part}


async def test_a_review_with_an_unread_part_fails_and_keeps_what_was_found(bench):
    large_change(bench)
    refusals = [Fails(401)] * 20
    async with bench.open(context_window=16_000) as session:
        result = await review(bench, session, finds("a.py:1 Wrong."), *refusals)
    bench.server.script.clear()
    (ending,) = session.of("review_finished")
    assert result.status == "failed"
    assert len(ending.findings) == 1
    assert "z.py" in ending.unread


async def test_a_reply_in_prose_is_kept_whole_and_a_spent_budget_is_no_clean_review(bench):
    bench.commit_all()
    bench.put("a.py", NEW)
    prose = f"Two things.\n{words(1000)}"
    async with bench.open(max_steps=2, attended=False) as session:
        await review(bench, session, says(prose), says(prose))
        result = await review(bench, session)
    assert [finding.text for finding in session.of("comment_added")] == [prose]
    assert result.status == "over_budget"


async def test_an_interrupted_review_says_what_was_not_read(bench):
    bench.commit_all()
    bench.put("a.py", NEW)
    async with bench.open(hangs()) as session:
        session.send(ReviewChanges())
        await eventually(lambda: bench.server.requests)
        session.send(Interrupt())
        assert (await session.until("result")).status == "interrupted"
    assert session.of("review_finished")[0].unread == ("a.py",)


async def test_a_review_of_unfinished_work_does_not_end_its_request(bench):
    async with bench.open(calls(write("a.py", NEW)), hangs()) as session:
        session.send(Submit(text="go"))
        await eventually(lambda: len(bench.server.requests) == 2)
        session.send(Interrupt())
        await session.until("result")
        request = session.engine.journal.state.proof.request
        await review(bench, session, finds())
        bench.server.will(says("Done."))
        await session.turn()
        assert session.engine.journal.state.proof.request is request


def shown(path):
    return FileChangeShown(file=ChangedFile(path=path), old_text=OLD, new_text=NEW)


@pytest.mark.parametrize(
    ("evidence", "place", "text"),
    [
        ("src/a.py:2 Wrong.", "src/a.py:2", "Wrong."),
        ("`b/src/a.py:1-9`: Wrong.", "src/a.py:1-2", "Wrong."),
        ("/home/me/shop/src/a.py:2:7 - Wrong.", "src/a.py:2", "Wrong."),
        ("a.py line 2: Wrong.", "src/a.py:2", "Wrong."),
        ("my notes.md#L1 Wrong.", "my notes.md:1", "Wrong."),
        ("src/a.py:3 (removed) Wrong.", "src/a.py:3", "Wrong."),
        ("Unlike my notes.md, src/a.py:1 is wrong.", "src/a.py:1", None),
        ("src/a.py:99 Wrong.", "src/a.py", None),
        ("other/a.py:1 and src/a.pyi:1 are wrong.", "", None),
    ],
)
def test_a_finding_goes_on_the_lines_that_it_names(evidence, place, text):
    changes = {path: shown(path) for path in ("src/a.py", "my notes.md")}
    found, rest = place_finding(evidence, changes)
    assert (describe_place(found), rest) == (place, text or evidence)
    assert (found.side == "old") == ("removed" in evidence)
