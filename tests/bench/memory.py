"""2,000 steps through a 32k window, with 50 planted items and a summariser that says nothing."""

import asyncio
import random
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from pilothouse.core.loop import compaction
from support.bench import Bench
from support.script import bash, call, calls, check, plan, says, task
from support.server import ModelServer

RULES = [
    "Never rename module {}.",
    "Ne touche pas au module {}.",
    "Не удаляй модуль {}.",
    "モジュール{}は変更しないで。",
    "لا تحذف الوحدة {}.",
]
FACTS = [
    ("the port of service{} is {}", "service{} port"),
    ("der Schlüssel für Tür{} lautet {}", "Schlüssel Tür{}"),
    ("仓库{}的编号是{}", "仓库{}的编号"),
    ("код склада{} равен {}", "код склада{}"),
]
STEPS = 2000


async def run(folder):
    bench, chance = Bench(folder, server := ModelServer()), random.Random(0)
    server.window, server.summary = 32_000, says("Things happened.")
    rules = [RULES[n % 5].format(n) for n in range(20)]
    decisions = [f"Variante {n} (選択 {n})" for n in range(10)]
    facts = [
        (FACTS[n % 4][0].format(n, value := 70_000 + n * 37), FACTS[n % 4][1].format(n), value)
        for n in range(20)
    ]
    proposal = plan(check("VC-001", "I-001", "true"), tasks=("I-001", "I-002"))
    async with bench.open(approve_plan=True, sandbox=False) as session:
        session.patience = 600
        server.will(
            calls(proposal),
            calls(
                task("I-001", "in_progress"), task("I-001", "done"), task("I-002", "in_progress")
            ),
        )
        for turn, rule in enumerate(rules):
            for step in range(turn * STEPS // 20, (turn + 1) * STEPS // 20):
                lines = [
                    f"line {step}.{n}: {chance.getrandbits(60):x} passed"
                    for n in range(chance.randint(5, 120))
                ]
                lines.insert(len(lines) // 2, facts[turn][0] * (step % 100 == 50))
                bench.put(f"logs/{step}", "\n".join(lines))
                server.will(calls(bash(f"cat logs/{step}"), text=f"Checking part {step}."))
            if turn % 2:
                server.will(
                    calls(
                        call("ask_user", question=f"Choice {turn}?", options=["A"], recommended="A")
                    )
                )
            server.will(says("Paused.", insists=True))
            await session.turn(rule, answers=[("answer", decisions[turn // 2])] * (turn % 2))
        sent, summaries, last = (
            list(server.requests),
            list(server.summary_requests),
            server.requests[-1].text,
        )
        server.will(
            *(calls(call("recall", query=query)) for _, query, _ in facts),
            says("OK.", insists=True),
        )
        await session.turn("What were those values?")
    server.stop()
    extended = sum(b.messages[: len(a.messages)] == a.messages for a, b in pairwise(sent))
    reused = sum(a.tokens for a, b in pairwise(sent) if b.messages[: len(a.messages)] == a.messages)
    total = sum(request.tokens for request in [*sent, *summaries])
    return {
        "instructions kept, of 20": sum(rule in last for rule in rules),
        "decisions kept, of 10": sum(decision in last for decision in decisions),
        "plan state kept": "I-001 [done]" in last and "I-002 [in_progress]" in last,
        "facts recalled, of 20": sum(
            str(f[2]) in out for f, out in zip(facts, session.outputs[-20:], strict=True)
        ),
        "overflows": server.overflows,
        "tokens sent": f"{total:,}",
        "of them not in a reused prefix": f"{total - reused:,}",
        "requests that extend the last": f"{extended / (len(sent) - 1):.1%}",
        "summaries": len(summaries),
    }


async def main(scratch):
    columns = []
    for name in ("ladder", "summary only"):
        (scratch / name).mkdir()
        columns.append(await run(scratch / name))
        compaction._mask = lambda _: False
    print("| | Ladder | Summary only |")
    for name in columns[0]:
        print(f"| {name} | {columns[0][name]} | {columns[1][name]} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
