"""Each request counts once, under its own day, project and model."""

import json
import shutil
import time
from operator import attrgetter
from pathlib import Path

import pytest

from pilothouse.core.housekeeping.deletion import delete_session
from pilothouse.core.housekeeping.usage import measure_usage
from pilothouse.core.protocol.agents import AgentSpent
from pilothouse.core.protocol.codec import encode
from pilothouse.core.protocol.commands import Compact, Rewind
from pilothouse.core.protocol.entries import AssistantMessage, Compacted, SessionStarted, Starting
from pilothouse.core.protocol.replies import Usage
from pilothouse.core.protocol.side_questions import AskSideQuestion
from pilothouse.core.session.forking import fork
from pilothouse.core.settings.home import Home
from support.script import calls, child, delegate, says, words

PRICES = """
[models."compat/mock"]
input_price = 1.0
output_price = 2.0
[models."compat/small"]
input_price = 0.1
output_price = 0.2
"""
NOON = time.mktime((2026, 3, 1, 12, 0, 0, 0, 0, -1))
STORED = Path(__file__).parents[2] / "stored"


@pytest.fixture
def home(bench):
    return Home.find(bench.environ)


def store(home, session, *entries, format=1):
    started = SessionStarted(id=1, at=NOON, format=format, session=session, cwd=f"/{session}")
    log = home.sessions / session / "log.jsonl"
    log.parent.mkdir(parents=True)
    log.write_bytes(b"".join(map(encode, (started, *entries))))
    return log


def reply(id, model="p/big", cost=1.0, at=NOON):
    usage = Usage(input_tokens=100, output_tokens=id)
    return AssistantMessage(id=id, at=at, model=model, parts=(), usage=usage, cost_usd=cost)


def requests_by(group, home):
    totals = measure_usage(home).grouped(attrgetter(group))
    return {name: total.requests for name, total in totals.items()}


async def test_a_real_session_counts_once_through_a_rewind_forks_and_deletions(bench, home):
    bench.configure(PRICES)
    bench.put(".pilothouse/agents/tiny.md", "---\ndescription: x\nmodel: compat/small\n---\nLook.")
    bench.server.child("Look around", says("Nothing."))
    delegation = calls(delegate(child("a", "tiny", prompt="Look around")))
    script = delegation, says(words(2000)), says("Two.")
    async with bench.open(*script, trust=True) as session:
        await session.turn()
        await session.turn()
        session.send(Rewind(turn=session.of("turn_started")[1].id, files=False, conversation=True))
        await session.answer("restore")
        await session.until("messages_returned")
        session.send(Compact(keep=0))
        await session.until("result")
        bench.server.will(says("Because."))
        session.send(AskSideQuestion(text="Why?"))
        await session.until("side_answer", lambda answer: answer.is_whole)
    source = bench.log
    copy = fork(source)
    spare = fork(home.sessions / copy / "log.jsonl")
    last = (await bench.run(says("Three."), resume=copy)).result

    expected = measure_usage(home)
    assert expected.total.known_cost_usd == pytest.approx(last.cost_usd)
    assert expected.total.tokens.input_tokens == last.usage.input_tokens
    assert requests_by("model", home) == {"compat/mock": 6, "compat/small": 1}
    assert requests_by("project", home) == {str(bench.root): 7}
    for name in (source.parent.name, copy, spare):
        await delete_session(home, name)
        assert requests_by("model", home) == {"compat/mock": 6, "compat/small": 1}
        assert measure_usage(home).total.tokens == expected.total.tokens


def test_work_on_the_side_counts_under_the_model_that_was_asked(home):
    spent = {"at": NOON + 86_400, "usage": Usage(input_tokens=5)}
    store(
        home,
        "a",
        reply(2),
        Starting(id=3, work="summary", subject="p/summariser"),
        Starting(id=4, work="side_question", subject="p/aside"),
        Compacted(id=5, tokens_before=9, tokens_after=1, summary="", keep_from=None, **spent),
        AgentSpent(id=6, agent="side question", **spent),
        AgentSpent(id=7, agent="lost its log", steps=1, **spent),
    )
    assert requests_by("model", home) == {"p/big": 1, "p/summariser": 1, "p/aside": 1, "unknown": 1}
    assert requests_by("day", home) == {"2026-03-01": 1, "2026-03-02": 3}


def test_damage_costs_only_itself_and_does_not_double_a_fork(home):
    log = store(home, "a", reply(2), reply(3), reply(4, at=1e30))
    fork(log)
    header, two, three, four = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(header[:30] + b"\n" + two[:-40] + b"\n" + b"\0\0" + three + four + two[:50])
    store(home, "later", reply(2), format=99)
    report = measure_usage(home)
    assert (report.total.requests, report.damaged_lines, report.unreadable) == (3, 3, ["later"])


def test_a_log_of_format_1_adds_up_to_its_own_result(home):
    shutil.copytree(STORED / "format-1/session", home.sessions / "old")
    lines = map(json.loads, (home.sessions / "old/log.jsonl").read_bytes().splitlines())
    *_, result = (line for line in lines if line["type"] == "result")
    assert measure_usage(home).total.tokens._asdict() == result["usage"]
    assert "unknown" not in requests_by("model", home)


def test_the_command_never_shows_an_unknown_price_as_nothing(bench, home):
    store(home, "a", reply(2, cost=1.5), reply(3, "p/\x1b[2Jodd", cost=None))
    text = bench.command("usage").stdout
    assert "$1.50 + unknown  Total" in text
    assert "\x1b" not in text
    report = json.loads(bench.command("usage", "--json").stdout)
    assert [row["cost_usd"] for row in report["by_model"]] == [None, 1.5]
    assert (report["total"]["cost_usd"], report["total"]["known_cost_usd"]) == (None, 1.5)
