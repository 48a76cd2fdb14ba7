"""2,000 steps through a 32k window, with 50 planted items and a summariser that says nothing.

Each turn starts with an instruction and has one fact in a tool's output. Every second turn ends
with a decision by the user. The run is made twice: as shipped, and with masking turned off.
"""

import asyncio
import random
import sys
import tempfile
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1]))

from pilothouse.core.loop.compaction import Compactor
from support.bench import Bench
from support.script import bash, call, calls, check, plan, says, task
from support.server import ModelServer

TURNS = 20
STEPS_PER_TURN = 100
STEP_WITH_THE_FACT = 50
WINDOW = 32_000
SETTINGS = {"approval": "auto", "sandbox": False, "baseline": False}

INSTRUCTION_FORMS = [
    "Never rename module {}.",
    "Ne touche pas au module {}.",
    "Не удаляй модуль {}.",
    "モジュール{}は変更しないで。",
    "لا تحذف الوحدة {}.",
]
# How a fact is stated, and how it is asked for.
FACT_FORMS = [
    ("the port of service{} is {}", "service{} port"),
    ("der Schlüssel für Tür{} lautet {}", "Schlüssel Tür{}"),
    ("仓库{}的编号是{}", "仓库{}的编号"),
    ("код склада{} равен {}", "код склада{}"),
]


@dataclass
class Fact:
    """A line that is planted in a tool's output, and the query that should recall its value."""

    line: str
    query: str
    value: int


def make_fact(turn):
    line, query = FACT_FORMS[turn % len(FACT_FORMS)]
    value = 70_000 + turn * 37
    return Fact(line.format(turn, value), query.format(turn), value)


def make_instruction(turn):
    return INSTRUCTION_FORMS[turn % len(INSTRUCTION_FORMS)].format(turn)


INSTRUCTIONS = [make_instruction(turn) for turn in range(TURNS)]
FACTS = [make_fact(turn) for turn in range(TURNS)]
DECISIONS_BY_TURN = {
    turn: f"Variante {number} (選択 {number})" for number, turn in enumerate(range(1, TURNS, 2))
}


def script_plan(server):
    draft = plan(check("VC-001", "I-001", "test -d ."), tasks=("I-001", "I-002"))
    moves = [task("I-001", "in_progress"), task("I-001", "done"), task("I-002", "in_progress")]
    server.will(calls(draft), calls(*moves))


def script_steps(bench, turn, chance):
    """Scripts a turn's steps, each of which prints a log of random length."""
    for step_in_turn in range(STEPS_PER_TURN):
        step = turn * STEPS_PER_TURN + step_in_turn
        length = chance.randint(5, 120)
        lines = [f"line {step}.{row}: {chance.getrandbits(60):x} passed" for row in range(length)]
        middle_line = FACTS[turn].line if step_in_turn == STEP_WITH_THE_FACT else ""
        lines.insert(length // 2, middle_line)
        bench.put(f"logs/{step}", "\n".join(lines))
        bench.server.will(calls(bash(f"cat logs/{step}"), text=f"Checking part {step}."))


async def play_turn(bench, session, turn, chance):
    script_steps(bench, turn, chance)
    answers = []
    if turn in DECISIONS_BY_TURN:
        question = call("ask_user", question=f"Choice {turn}?", options=["A"], recommended="A")
        bench.server.will(calls(question))
        answers.append(("answer", DECISIONS_BY_TURN[turn]))
    bench.server.will(says("Paused.", insists=True))
    await session.turn(INSTRUCTIONS[turn], answers)


async def count_recalled_facts(server, session):
    for fact in FACTS:
        server.will(calls(call("recall", query=fact.query)))
    server.will(says("OK.", insists=True))
    await session.turn("What were those values?")
    outputs = session.outputs[-len(FACTS) :]
    return sum(str(fact.value) in output for fact, output in zip(FACTS, outputs, strict=True))


def kept_figures(last_request):
    text = last_request.text
    return {
        "instructions kept, of 20": sum(instruction in text for instruction in INSTRUCTIONS),
        "decisions kept, of 10": sum(decision in text for decision in DECISIONS_BY_TURN.values()),
        "plan state kept": "I-001 [done]" in text and "I-002 [in_progress]" in text,
    }


def cost_figures(requests, summary_requests):
    # A provider can cache a request that the next one starts with.
    prefixes = [
        earlier
        for earlier, later in pairwise(requests)
        if later.messages[: len(earlier.messages)] == earlier.messages
    ]
    reused = sum(request.tokens for request in prefixes)
    total = sum(request.tokens for request in [*requests, *summary_requests])
    return {
        "tokens sent": f"{total:,}",
        "of them not in a reused prefix": f"{total - reused:,}",
        "requests that extend the last": f"{len(prefixes) / (len(requests) - 1):.1%}",
        "summaries": len(summary_requests),
    }


async def measure(folder):
    folder.mkdir()
    server = ModelServer()
    server.window = WINDOW
    server.summary = says("Things happened.")
    bench = Bench(folder, server)
    chance = random.Random(0)
    async with bench.open(approve_plan=True, **SETTINGS) as session:
        session.patience = 600
        script_plan(server)
        for turn in range(TURNS):
            await play_turn(bench, session, turn, chance)
        kept = kept_figures(server.requests[-1])
        costs = cost_figures(server.requests, server.summary_requests)
        recalled = await count_recalled_facts(server, session)
    server.stop()
    return {**kept, "facts recalled, of 20": recalled, "overflows": server.overflows, **costs}


async def main(scratch):
    with_masking = await measure(scratch / "ladder")
    with patch.object(Compactor, "_mask", return_value=False):
        without_masking = await measure(scratch / "summary only")
    print("| | Masking, then summaries | Summaries only |")
    for name, figure in with_masking.items():
        print(f"| {name} | {figure} | {without_masking[name]} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
