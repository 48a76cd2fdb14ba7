"""What is sent, against the types in each vendor's own SDK."""

import collections.abc
import copy
import types
import typing

import pytest
import typing_extensions
from PIL import Image

from pilothouse.core.protocol.commands import Compact, SetModel
from support.script import Fails, bash, call, calls, says
from support.wires import PROVIDERS


def fits(value, kind):
    origin = typing.get_origin(kind)
    inner = typing.get_args(kind)
    if isinstance(kind, typing_extensions.TypeAliasType):
        return fits(value, kind.__value__)
    if origin in (typing.Required, typing.Annotated):
        return fits(value, inner[0])
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, one) for one in inner)
    if origin is typing.Literal:
        return value in inner
    if typing_extensions.is_typeddict(kind):
        hints = typing.get_type_hints(kind, include_extras=True)
        needed = {
            name for name, hint in hints.items() if typing.get_origin(hint) is typing.Required
        }
        whole = isinstance(value, dict) and needed <= value.keys() <= hints.keys()
        return whole and all(fits(one, hints[name]) for name, one in value.items())
    if origin is dict:
        return isinstance(value, dict) and all(fits(one, inner[1]) for one in value.values())
    if origin and issubclass(origin, collections.abc.Iterable):
        return isinstance(value, list) and all(fits(one, inner[0]) for one in value)
    return isinstance(kind, type) and isinstance(value, kind)


def is_valid(provider, body):
    if provider == "gemini":
        from google.genai import types as google

        kinds = {
            "contents": google.Content,
            "systemInstruction": google.Content,
            "tools": google.Tool,
            "generationConfig": google.GenerationConfig,
        }
        try:
            return all(
                kinds[name].model_validate(one)
                for name, value in body.items()
                for one in (value if isinstance(value, list) else [value])
            )
        except (KeyError, ValueError):
            return False
    if provider == "anthropic":
        from anthropic.types.message_create_params import MessageCreateParamsStreaming as Kind
    elif provider == "openai":
        from openai.types.responses.response_create_params import (
            ResponseCreateParamsStreaming as Kind,
        )
    else:
        from openai.types.chat.completion_create_params import (
            CompletionCreateParamsStreaming as Kind,
        )
    return fits(body, Kind)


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
