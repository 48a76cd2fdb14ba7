"""What is sent, against the types in each vendor's own SDK."""

import copy

import pytest
from PIL import Image

from pilothouse.core.protocol.commands import Compact, SetModel
from support.script import Fails, bash, call, calls, says
from support.sdk_types import is_valid
from support.wires import PROVIDERS


async def test_requests_have_the_vendor_s_types_and_stay_valid_across_providers(bench):
    """Each provider gets the history that all the others made, before and after a compaction."""
    Image.new("RGB", (4, 4)).save(bench.root / "a.png")
    batch = call("read", path="a.png"), bash("seq 900; false"), call("made up")
    async with bench.open() as session:
        for provider in PROVIDERS * 2:
            bench.server.will(
                calls(*batch, text="Looking.", thinking="Hm."), says("Seen.", thinking="So.")
            )
            session.send(SetModel(model=f"{provider}/mock:high", base_url=bench.server.url))
            assert (await session.turn("see @a.png")).status == "done"
            body = bench.server.requests[-1].body
            if provider == "compat":  # A local server's own field, which it gets back.
                for message in body["messages"]:
                    message.pop("reasoning_content", None)
            assert is_valid(provider, body), provider
            broken = copy.deepcopy(body)
            (broken.get("messages") or broken.get("input") or broken["contents"])[-1]["typo"] = 1
            assert not is_valid(provider, broken)
            if provider == "gemini":
                session.send(Compact())
                await session.until("result")
                assert is_valid(provider, bench.server.summary_requests[-1].body)


@pytest.mark.parametrize(
    ("provider", "signature"),
    [("anthropic", "signed:Hm."), ("openai", "signed:Hm."), ("gemini", "c2lnbmVk")],
)
async def test_a_signature_goes_back_only_to_the_model_that_made_it(bench, provider, signature):
    bench.provider = provider
    async with bench.open(calls(bash("ls"), thinking="Hm."), says("One."), says("Two.")) as session:
        await session.turn()
        session.send(SetModel(model=f"{provider}/other"))
        await session.turn()
    assert [signature in str(request.body) for request in bench.server.requests] == [
        False,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("model", "sent"),
    [
        ("anthropic/claude-sonnet-4-5:low", "'budget_tokens': 2048"),
        ("anthropic/claude-opus-4-7:max", "'effort': 'max'"),
        ("openai/mock:off", "'reasoning': {'effort': 'none'}"),
        ("gemini/gemini-2.5-flash:low", "'thinkingBudget': 2048"),
        ("gemini/gemini-3-pro:max", "'thinkingLevel': 'HIGH'"),
        ("deepseek/mock:off", "'thinking': {'type': 'disabled'}"),
        ("llamacpp/mock:high", "'enable_thinking': True"),
        ("openrouter/anthropic/mock", "'text': 'go', 'cache_control'"),
    ],
)
async def test_each_provider_s_quirk_is_followed(bench, model, sent):
    await bench.run(says("Hi."), model=model)
    assert sent in str(bench.server.requests[0].body)


async def test_a_thinking_level_that_is_refused_is_dropped_with_a_notice(bench):
    run = await bench.run(
        Fails(400, "mock does not support thinking"), says("Hi."), model="ollama/mock:high"
    )
    assert "does not take the thinking level" in run.notices and run.result.text == "Hi."
    assert "reasoning_effort" not in bench.server.requests[1].body
