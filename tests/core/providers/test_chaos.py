"""A long run in which the server and the model go wrong in every way that we know of."""

import random
import re

from support.samples import FULL
from support.script import Call, Fails, bash, call, calls, hangs, says

ROUNDS = 8 if FULL else 1
"""In each round every trouble comes once, in a random order."""
TROUBLED_SHARE = 0.5
FIRST_STEP_WORTH_COMPACTING = 12
WRONG = bash("echo wrong >> effects")
TROUBLES = {
    "rate limit": lambda _: Fails(429, headers={"retry-after-ms": "1"}),
    "overloaded": lambda _: Fails(529, "<h1>Busy</h1>"),
    "dropped": lambda _: Fails(0),
    "cut": lambda step: calls(step, text="Half", cut=True),
    "garbled": lambda _: says("Half", then='{"cho'),
    "error in the stream": lambda _: says(
        "Half", then={"type": "error", "error": {"message": "Busy"}}
    ),
    "error as the stop reason": lambda _: says("Half", stop="error"),
    "unknown stop reason": lambda _: calls(WRONG, stop="odd"),
    "silent": lambda _: hangs("Half"),
    "empty": lambda _: says(""),
    "only thinking": lambda _: says("", thinking="Hm."),
    "token limit": lambda _: calls(Call("bash", '{"command": "echo wrong >> '), stop="length"),
    "malformed": lambda _: calls(Call("bash", '{"command": }')),
    "unknown tool": lambda _: calls(call("bsh", **WRONG.arguments)),
    "announced": lambda _: says("Now I will run the next one."),
    "repetition": lambda _: says("and again " * 1000),
    "quota": lambda _: Fails(402),
    "auth": lambda _: Fails(401),
    "bad request": lambda _: Fails(400),
    "overflow": lambda _: Fails(400, "prompt is too long"),
}
LASTING = ("quota", "auth", "bad request", "unknown stop reason")
"""These may end the run if no other model is left to take over."""


def last_step_in(request):
    return max(map(int, re.findall(r"ran (\d+)", request.text)), default=0)


async def test_a_run_finishes_and_doubles_nothing_though_every_trouble_comes(
    bench, each_wire, quick_retries, monkeypatch
):
    # Requests stand in for time, so that the run is the same on any machine.
    monkeypatch.setattr(
        "pilothouse.core.loop.model_router.time", lambda: 100 * len(bench.server.requests)
    )
    chance = random.Random(bench.provider)
    to_come = []
    for _ in range(ROUNDS):
        to_come += chance.sample(list(TROUBLES), len(TROUBLES))
    steps = set()
    effects = bench.put("effects", "")

    def can_be_survived(trouble, request):
        if trouble == "overflow":
            return request.text.count("ran ") >= FIRST_STEP_WORTH_COMPACTING
        is_on_the_spare = "other" in request.body.get("model", request.path)
        return not (trouble in LASTING and is_on_the_spare)

    def reply(request):
        # The model knows only what its history says, so a lost result would double an effect.
        number = last_step_in(request) + 1
        step = bash(f"echo ran {number} | tee -a effects; seq 300")
        # On a busy machine the reply with the last step may have timed out unread.
        if not to_come and number not in steps:
            return says("Finished.")
        trouble = next((name for name in to_come if can_be_survived(name, request)), None)
        if trouble and chance.random() < TROUBLED_SHARE:
            to_come.remove(trouble)
            return TROUBLES[trouble](step)
        steps.add(number)
        return calls(step)

    bench.server.summary = lambda request: says(f"ran {last_step_in(request)}")
    options = {"fallback_model": f"{bench.provider}/other", "idle_timeout": 0.5, "sandbox": False}
    async with bench.open(*[reply] * 200 * ROUNDS, approval="auto", **options) as session:
        session.patience = 60 * ROUNDS
        result = await session.turn()
    assert (result.status, result.text) == ("done", "Finished."), result.reason
    assert effects.read_text() == "".join(f"ran {number}\n" for number in sorted(steps))
    assert session.of("compacted")
