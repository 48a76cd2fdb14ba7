"""The request that a model gets from its name, its server's list and the settings."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pilothouse.core.loop.call_progress import StreamingCall
from pilothouse.core.messages.types import Request, ToolSpec, User
from pilothouse.core.protocol.commands import Compact, SetModel
from pilothouse.core.providers.endpoint import THINKING_LEVELS
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.profiles.families import family_profile
from pilothouse.core.providers.profiles.listing import with_listing
from pilothouse.core.providers.profiles.profile import ModelProfile
from pilothouse.core.providers.registry import ModelRegistry
from pilothouse.core.providers.search.requests import search_request
from pilothouse.core.settings.presets import PRESETS
from pilothouse.core.settings.schema import Settings
from support.script import Call, Fails, bash, calls, says, words, write
from support.sdk_types import is_valid
from support.vendors import MODELS, asked_in
from support.wires import WIRES

REQUEST = Request("Help.", [User("Hi.")], [ToolSpec("t", "A tool.", {"type": "object"})], 900_000)
SERVED_BY = {
    "claude": "anthropic",
    "gpt": "openai",
    "gemini": "gemini",
    "openai/": "groq",
    "deepseek": "deepseek",
    "grok": "xai",
    "mistral": "mistral",
    "zai": "mistral",
    "glm": "zai",
    "kimi": "kimi",
    "qwen": "qwen",
}
VENDORS_OWN_FIELDS = ("thinking", "enable_thinking", "tool_stream")
"""What those who copy OpenAI's format have added to it."""


@pytest.fixture
async def ask(server):
    """Sends one request to a model, and returns what the server was asked for."""
    notices = []
    registry = ModelRegistry(Settings(), {}, on_secrets=lambda _: None, on_notice=notices.append)

    async def ask(name, *refusals, request=REQUEST):
        server.will(*refusals, says("Hi."))
        ask.model = registry.make(name, server.url)
        await ask.model.load_profile()
        await ask.model.stream(request, lambda *_: None)
        request = server.requests[-1]
        wire = WIRES[request.path.replace("=", "/").rpartition("/")[2]]
        return asked_in(wire, request.body)

    ask.notices = notices
    yield ask
    await registry.close()


def provider_of(model):
    return next(provider for start, provider in SERVED_BY.items() if model.startswith(start))


@pytest.mark.parametrize("model", MODELS)
async def test_each_family_gets_a_request_that_its_vendor_takes_at_every_level(server, ask, model):
    provider = provider_of(model)
    limits = MODELS[model]
    by_name = await ask(f"{provider}/{model}")
    for level in THINKING_LEVELS:
        await ask(f"{provider}/{model}:{level}")
    for request in server.requests:
        body = request.body
        if request.path.endswith("completions"):
            body = {name: value for name, value in body.items() if name not in VENDORS_OWN_FIELDS}
        assert is_valid(provider, body), body

    if provider in ("anthropic", "gemini", "groq", "deepseek"):
        assert by_name.cap == limits.cap
    elif provider in ("openai", "xai"):  # Their default is 128,000 tokens, or the cap.
        assert by_name.cap is None
    else:
        assert by_name.cap >= min(limits.cap, 128_000)
    if limits.efforts or limits.types or limits.budgets:
        assert by_name.shows_thinking
        middle = "medium" if "medium" in limits.efforts.lower() else "high"
        is_middle = by_name.effort in (middle, middle.upper()) or by_name.budget == 8192
        assert is_middle or (by_name.type == "enabled" and not limits.efforts)


@pytest.mark.parametrize(
    ("model", "sent", "notice"),
    [
        ("anthropic/claude-sonnet-4-6:xhigh", "high", "no thinking level xhigh, so it uses high"),
        ("openai/gpt-5.4:max", "xhigh", "so it uses xhigh"),
        ("openai/gpt-5.4:minimal", "low", "so it uses low"),
        ("openai/gpt-5.6-sol:off", "none", ""),
        ("anthropic/claude-sonnet-5:off", "disabled", ""),
        ("anthropic/claude-sonnet-5-5:off", "between_tools", ""),
        ("anthropic/claude-fable-5-2:off", "low", "cannot stop thinking"),
        ("deepseek/deepseek-v4-pro:max", "max", ""),
        ("deepseek/deepseek-flash:low", "low", ""),
        ("deepseek/deepseek-flash:off", "disabled", ""),
        ("openai/gpt-4.1:high", None, "has no thinking levels"),
        ("openai/gpt-4.1:off", None, ""),
    ],
)
async def test_a_level_is_sent_or_else_the_nearest_with_a_notice(ask, model, sent, notice):
    asked = await ask(model)
    assert (asked.effort or asked.type) == sent
    assert [notice in text for text in ask.notices] == ([True] if notice else [])


@pytest.mark.parametrize("provider", ["anthropic", "openai", "gemini", "groq", "ollama"])
async def test_a_model_of_an_unknown_name_is_asked_for_nothing_that_it_may_lack(ask, provider):
    asked = await ask(f"{provider}/brand-new")
    assert (asked.effort, asked.type, asked.budget) == (None, None, None)
    assert asked.cap == (32_000 if provider == "anthropic" else None)


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("anthropic.claude-opus-4-7", "claude-opus-4-7"),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5"),
        ("global.anthropic.claude-opus-4-6-v1", "claude-opus-4-6"),
        ("arn:aws:bedrock:r:1:inference-profile/eu.anthropic.claude-sonnet-5", "claude-sonnet-5"),
        ("anthropic/claude-opus-4.5:beta", "claude-opus-4-5"),
        ("claude-opus-4-5@20251101", "claude-opus-4-5"),
        ("claude-sonnet-4-20250514", "claude-sonnet-4-0"),
        ("claude-opus-7", "claude-opus-5-6"),
        ("openai.gpt-5.5", "gpt-5.5"),
        ("openai.gpt-oss-120b-1:0", "gpt-oss-120b"),
        ("gpt-5-mini-2025-08-07", "gpt-5-mini"),
        ("models/gemini-2.5-pro", "gemini-2.5-pro"),
        ("z-ai/GLM-5.3", "glm-5.3"),
    ],
)
def test_an_id_resolves_to_its_family_whatever_a_cloud_adds(written, plain):
    profile = family_profile(written, is_hosted=True)
    assert profile.levels and profile == family_profile(plain, is_hosted=True)


@pytest.mark.parametrize("model", ["qwen3.8-27b", "glm-4.7", "Qwen3-Claude-Opus-4-6-Distilled"])
def test_nothing_is_assumed_of_a_model_on_a_local_server(model):
    assert family_profile(model, is_hosted=False) == ModelProfile()


def supported(*names, but=()):
    return {name: {"supported": name in names} for name in (*names, *but)}


async def test_anthropic_s_list_beats_our_own_data(server, ask):
    types = supported("adaptive", "between_tools", but=["disabled", "enabled"])
    server.tells = {
        "id": "claude-opus-9-20280101",
        "max_input_tokens": 2_000_000,
        "max_tokens": 256_000,
        "capabilities": {"thinking": {"types": types}, "effort": supported("low", but=["medium"])},
    }
    asked = await ask("anthropic/claude-opus-9")
    assert (asked.cap, asked.effort) == (256_000, "low")
    assert (await ask("anthropic/claude-opus-9:off")).type == "between_tools"


@pytest.mark.parametrize(
    ("provider", "entry", "effort"),
    [
        ("groq", {"max_completion_tokens": 9000}, None),
        ("gemini", {"outputTokenLimit": 9000}, None),
        (
            "openrouter",
            {
                "top_provider": {"max_completion_tokens": 9000},
                "supported_parameters": ["reasoning"],
            },
            "medium",
        ),
    ],
)
async def test_a_server_s_list_tells_of_an_unknown_model(server, ask, provider, entry, effort):
    server.tells = entry
    asked = await ask(f"{provider}/mock")
    assert (asked.cap, asked.effort) == (9000, effort)


@pytest.mark.parametrize("junk", [None, "x", -1, True, [], [{}], {"thinking": {"types": 3}}])
def test_an_entry_in_an_unexpected_shape_tells_nothing(junk):
    names = "capabilities reasoning top_provider architecture pricing max_completion_tokens"
    entry = dict.fromkeys([*names.split(), "supported_parameters", "context_length"], junk)
    assert with_listing(ModelProfile(), entry) == ModelProfile()


@pytest.mark.parametrize(
    ("model", "complaint", "field", "then"),
    [
        ("anthropic/new", "max_tokens: 32000 > 8192, the most for new-20270101", "cap", 8192),
        ("groq/gpt-oss-9b", "`max_tokens` must be less than or equal to `16384`", "cap", 16_384),
        ("groq/gpt-oss-9b", "Unrecognized request argument: max_tokens", "cap", None),
        (
            "gemini/gemini-9",
            "maxOutputTokens value of 65536 but the range is 1 (inclusive) to 8193 (exclusive)",
            "cap",
            8192,
        ),
        (
            "openai/new:xhigh",
            "Unsupported value: 'xhigh' is not supported with the 'new' model. "
            "Supported values are: 'none', 'low', and 'high'.",
            "effort",
            "high",
        ),
        ("anthropic/claude-opus-9", "thinking.display: Extra inputs", "effort", "medium"),
        (
            "compat/gpt-5.9",
            "Function tools with reasoning_effort are not supported",
            "effort",
            None,
        ),
    ],
)
async def test_a_refusal_corrects_what_was_assumed(ask, model, complaint, field, then):
    asked = await ask(model, Fails(400, {"error": {"message": complaint}}))
    assert getattr(asked, field) == then


def refusal(words, status=400):
    return Fails(status, {"error": {"message": words}})


@pytest.mark.parametrize(
    ("model", "complaint", "then"),
    [
        ("anthropic/claude-sonnet-4-6", "output_config: Extra inputs are not permitted", None),
        ("anthropic/claude-opus-4-7", "thinking: 'adaptive' matches no expected tags", None),
        ("compat/o3", "Unrecognized request argument supplied: reasoning_effort", None),
        ("compat/o3", "1 validation error\nreasoning_effort\n  Extra inputs not permitted", None),
        ("compat/gpt-5.5", "To use function tools, set reasoning_effort to 'none'.", "none"),
    ],
)
async def test_a_gateway_that_refuses_thinking_costs_only_that(ask, model, complaint, then):
    asked = await ask(model, refusal(complaint))
    assert (asked.effort, asked.type, len(ask.notices)) == (then, None, 1)


async def test_a_cap_beyond_the_credit_is_lowered_until_too_little_is_left(ask):
    model = "openrouter/anthropic/claude-sonnet-4.6"
    complaint = "This request requires more credits, or fewer max_tokens. You can only afford {}."
    assert (await ask(model, refusal(complaint.format(21_000), 402))).cap == 10_500
    assert "too little credit" in ask.notices[0]
    with pytest.raises(ProviderError, match="Add credit"):
        await ask(model, refusal(complaint.format(90), 402))


@pytest.mark.parametrize(
    ("model", "status", "words", "advice"),
    [
        ("openai/gpt-5.4", 404, "Not Found", 'providers.openai.wire = "chat"'),
        ("azure/mine", 404, "The deployment does not exist.", "--model and --base-url"),
        ("bedrock/anthropic.claude-opus-5", 403, "Denied.", "may lack access to this model"),
    ],
)
async def test_the_advice_names_the_likely_cause(ask, model, status, words, advice):
    with pytest.raises(ProviderError, match=advice):
        await ask(model, refusal(words, status))


@pytest.mark.parametrize(
    ("model", "sent"),
    [
        ("anthropic/claude-opus-4-7:max", "low"),
        ("anthropic/claude-haiku-4-5:max", 2048),
        ("openai/gpt-5.4:off", "none"),
        ("openai/gpt-5.5-pro:xhigh", "medium"),
        ("gemini/gemini-3.5-flash", "LOW"),
        ("deepseek/deepseek-v4-pro:max", "high"),
        ("ollama/unknown", None),
    ],
)
async def test_a_chore_gets_little_thinking_and_never_more_than_the_session(ask, model, sent):
    asked = await ask(model, request=replace(REQUEST, thinks_briefly=True))
    assert (asked.effort or asked.budget) == sent


@pytest.mark.parametrize(("summary", "notice"), [("The user", "cut short"), ("", "It gave none")])
async def test_a_summary_is_a_chore_and_one_that_is_cut_is_reported(bench, summary, notice):
    bench.server.summary = says(summary, thinking="Well.", stop="length")
    async with bench.open(says(words(2000)), model="anthropic/claude-opus-4-7:max") as session:
        await session.turn()
        session.send(Compact(keep=0))
        await session.until("compacted")
    assert bench.server.summary_requests[0].body["output_config"] == {"effort": "low"}
    assert notice in session.notices


@pytest.mark.parametrize("model", ["claude-opus-5-5", "gpt-5.4", "gemini-3.1-pro-preview"])
def test_a_search_asks_for_little_thinking(model):
    provider = provider_of(model)
    profile = family_profile(model, is_hosted=True)
    body = search_request(PRESETS[provider], model, profile, "why", []).body
    assert '"low"' in json.dumps(body).lower()
    assert is_valid(provider, body if provider == "gemini" else body | {"stream": True})


async def test_a_deployment_of_unknown_make_is_pointed_to_same_as(bench):
    run = await bench.run(says("Hi."), model="azure/mine")
    assert 'same_as under [models."azure/mine"]' in run.notices


async def test_a_cap_that_a_free_plan_cannot_afford_is_left_out(ask):
    complaint = (
        "Request too large for model on tokens per minute (TPM): Limit 8000, Requested 69000"
    )
    asked = await ask("groq/openai/gpt-oss-120b", Fails(413, {"error": {"message": complaint}}))
    assert asked.cap is None and "Set max_output" in ask.notices[0]


async def test_claude_is_asked_to_stream_its_calls_unless_the_server_refuses(server, ask):
    await ask("anthropic/claude-opus-4-7", Fails(400, "tools.0.eager_input_streaming: Extra input"))
    streams = [request.body["tools"][0].get("eager_input_streaming") for request in server.requests]
    assert streams == [True, None]


async def test_a_streamed_call_whose_json_is_cut_writes_nothing(bench):
    """With eager streaming, the server no longer checks that the arguments are whole."""
    cut = Call("write", '{"path": "a.txt", "content": "half of the fi')
    run = await bench.use(cut, model="anthropic/claude-opus-4-7")
    assert run.result.text == "OK." and not (bench.root / "a.txt").exists()


async def test_z_ai_is_asked_to_stream_its_calls(server, ask):
    await ask("zai/glm-5.3")
    assert server.requests[0].body["tool_stream"]


async def test_a_long_write_on_groq_is_not_cut_at_the_server_s_default(bench):
    content = f"{words(12)}\n" * 300
    await bench.use(write("big.txt", content), model="groq/openai/gpt-oss-120b")
    assert (bench.root / "big.txt").read_text() == content


async def test_a_deployment_s_name_stands_for_the_real_model(bench):
    bench.configure('[models."azure/prod"]\nsame_as = "gpt-5.4"\nmax_output = 50000')
    run = await bench.run(says("Hi."), model="azure/prod")
    body = bench.server.requests[0].body
    assert (body["model"], body["max_output_tokens"]) == ("prod", 50_000)
    assert body["reasoning"] == {"effort": "medium", "summary": "auto"}
    assert "apply_patch" in [tool["name"] for tool in body["tools"]]
    assert run.of("assistant_message")[0].cost_usd > 0
    assert run.of("context_measured")[-1].window == 1_050_000


async def test_a_change_of_level_keeps_what_the_server_told(bench):
    bench.server.tells = {"max_completion_tokens": 9000}
    async with bench.open(says("One."), says("Two.")) as session:
        await session.turn()
        session.send(SetModel(model="compat/mock:high"))
        await session.turn()
    assert [request.body["max_tokens"] for request in bench.server.requests] == [9000, 9000]


@pytest.mark.parametrize(
    ("model", "config", "compact_at"),
    [
        ("openai/gpt-5.4", "", 258_400),
        ("openai/gpt-5-mini", "", 258_400),
        ("gemini/gemini-3.1-pro-preview", "", 190_000),
        ("anthropic/claude-opus-4-7", "", 400_000),
        ("anthropic/claude-haiku-4-5", "", None),
        ("openai/gpt-5.4", "compact_at = 600000", 600_000),
        ("openai/gpt-5.4", "compact_at = 9000000", None),
        (
            "openai/gpt-5.4",
            'compact_at = 600000\n[models."openai/gpt-5.4"]\ncompact_at = 50000',
            50_000,
        ),
    ],
)
async def test_where_compaction_comes_before_the_window_is_full(bench, model, config, compact_at):
    bench.configure(config)
    run = await bench.run(says("Hi."), model=model)
    assert run.of("context_measured")[-1].compact_at == compact_at


async def test_no_request_reaches_the_dearer_tier(bench):
    bench.server.window = 1_050_000
    bench.server.bytes_per_token = 1.4
    script = [calls(write(f"{step}.txt", words(14_000))) for step in range(6)]
    run = await bench.run(*script, says("Done."), model="openai/gpt-5.4")
    assert run.of("compacted") and run.result.text == "Done."
    assert 150_000 < max(request.tokens for request in bench.server.requests) < 272_000


@pytest.mark.parametrize("provider", ["compat", "anthropic", "openai"])
async def test_a_long_call_reports_its_progress(bench, provider):
    bench.provider = provider
    run = await bench.use(write("a b.txt", "0123456789\n" * 100), bash("true"))
    reports = [delta.progress for delta in run.of("delta") if delta.progress]
    assert {(report.tool, report.path) for report in reports} == {("write", "a b.txt")}
    assert reports[0].lines < 20 and reports[-1].lines > 80


async def test_a_call_that_is_written_as_text_reports_its_progress(bench):
    written = json.dumps({"name": "write", "arguments": {"path": "a", "content": words(99)}})
    run = await bench.run(says(f"<tool_call>{written}</tool_call>"), says("OK."), tool_calls="text")
    report = [delta.progress for delta in run.of("delta") if delta.progress][-1]
    assert (report.tool, report.path) == ("write", "a")


@given(st.text('\\n\n"a', max_size=60), st.integers(1, 9))
def test_lines_are_counted_wherever_the_pieces_break(content, size):
    arguments = json.dumps({"content": content})
    streaming = StreamingCall("write")
    for start in range(0, len(arguments), size):
        streaming.feed(arguments[start : start + size])
    assert streaming.feed(" " * 200).lines == content.count("\n") + 1
