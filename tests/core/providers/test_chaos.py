import random
import re
from collections import Counter

from support.script import Call, Fails, bash, call, calls, hangs, says

STEPS = 300
TROUBLES = {
    "rate limit": lambda _: Fails(429, headers={"retry-after-ms": "1"}),
    "overloaded": lambda _: Fails(529, "<h1>Busy</h1>"),
    "dropped": lambda _: Fails(0),
    "cut": lambda step: calls(step, text="Half", cut=True),
    "garbled": lambda _: says("Half", then='{"cho'),
    "error in the stream": lambda _: says(
        "Half", then={"type": "error", "error": {"message": "Busy"}}
    ),
    "silent": lambda _: hangs("Half"),
    "empty": lambda _: says(""),
    "only thinking": lambda _: says("", thinking="Hm."),
    "token limit": lambda _: calls(Call("bash", '{"command": "echo wrong >> '), stop="length"),
    "malformed": lambda _: calls(Call("bash", '{"command": }')),
    "unknown tool": lambda _: calls(call("bsh", command="echo wrong >> effects")),
    "announced": lambda _: says("Now I will run the next one."),
    "repetition": lambda _: says("and again " * 1000),
    "quota": lambda _: Fails(402),
    "auth": lambda _: Fails(401),
    "bad request": lambda _: Fails(400),
    "overflow": lambda _: Fails(400, "prompt is too long"),
}
LASTING = ("quota", "auth", "bad request")


async def test_a_run_finishes_though_30_in_100_requests_fail(
    bench, each_wire, quick_retries, monkeypatch
):
    # Requests stand in for time, so that the run is the same on any machine.
    monkeypatch.setattr(
        "pilothouse.core.loop.model_router.monotonic", lambda: 30 * len(bench.server.requests)
    )
    chance = random.Random(1)
    seen = Counter()
    effects = bench.put("effects", "")

    def reply(request):
        # The model knows only what its history says, so a lost result would double an effect.
        done = max(map(int, re.findall(r"ran (\d+)", request.text)), default=0)
        step = bash(f"echo ran {done + 1} | tee -a effects")
        if chance.random() < 0.3:
            name = chance.choice(list(TROUBLES))
            on_the_spare = request.body.get("model", request.path).count("other")
            rare = name in ("silent", "overflow") and (seen[name] or done < 40)
            name = "overloaded" if rare or (name in LASTING and on_the_spare) else name
            seen[name] += 1
            return TROUBLES[name](step)
        return calls(step) if done < STEPS else says("Finished.")

    bench.server.summary = lambda got: says(
        max(re.findall(r"ran \d+", got.text), key=lambda t: int(t[4:]))
    )
    options = {"fallback_model": f"{bench.provider}/other", "idle_timeout": 2, "sandbox": False}
    async with bench.open(*[reply] * 1000, approval="auto", **options) as session:
        session.patience = 240
        result = await session.turn()
    assert (result.status, result.text) == ("done", "Finished."), result.reason
    assert effects.read_text() == "".join(f"ran {n + 1}\n" for n in range(STEPS))
    assert seen.total() > 100 and len(seen) >= len(TROUBLES) - 3
