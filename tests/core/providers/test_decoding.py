import itertools
import json
import os
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pilothouse.core.protocol.replies import Thinking, calls_of, text_of
from pilothouse.core.providers.decoders.anthropic import AnthropicDecoder
from pilothouse.core.providers.decoders.chat import ChatDecoder
from pilothouse.core.providers.decoders.gemini import GeminiDecoder
from pilothouse.core.providers.decoders.responses import ResponsesDecoder
from pilothouse.core.providers.endpoint import parse_model
from pilothouse.core.providers.failures import ProviderError, from_response
from support.script import call, says
from support.wires import Anthropic, Chat, Gemini, Responses

DECODERS = {
    "openai-chat": ChatDecoder,
    "anthropic": AnthropicDecoder,
    "openai-responses": ResponsesDecoder,
    "gemini": GeminiDecoder,
}
BESIDE_THE_CHECKOUT = Path(__file__).parents[4] / "shared" / "recordings"
RECORDINGS = Path(os.environ.get("PILOTHOUSE_TEST_RECORDINGS", BESIDE_THE_CHECKOUT))


def decode(kind, data, cuts=()):
    decoder = kind(lambda *_: None)
    points = [0, *sorted(cuts), len(data)]
    for start, end in itertools.pairwise(points):
        decoder.feed(data[start:end])
    return decoder.end()


def thinking_of(reply):
    return "".join(part.text for part in reply.parts if isinstance(part, Thinking))


def stream(events, ending="\n"):
    lines = (e if isinstance(e, str) else json.dumps(e, ensure_ascii=False) for e in events)
    return "".join(f": ping{ending}data: {line}{ending}{ending}" for line in lines).encode()


@pytest.mark.parametrize(
    ("wire", "kind"),
    list(zip((Chat, Anthropic, Responses, Gemini), DECODERS.values(), strict=True)),
)
@given(st.lists(st.integers(0, 1500), max_size=40), st.sampled_from(["\n", "\r\n", "\r"]))
def test_any_chunking_gives_the_same_reply(wire, kind, cuts, ending):
    sent = says(
        "naïve 語\u2028🙂 text", thinking="hm…", calls=(call("read", path="é"), call("glob"))
    )
    events = [*wire.opening(sent, (7, 3)), *wire.closing(sent, ["a", "b"], (7, 3))]
    reply = decode(kind, stream(events, ending), cuts)
    assert (text_of(reply.parts), thinking_of(reply)) == (sent.text, sent.thinking)
    assert [(c.id, c.arguments) for c in calls_of(reply.parts)] == [("a", {"path": "é"}), ("b", {})]
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (7, 3)


@given(st.integers(1, 30))
def test_think_tags_are_split_off_wherever_the_deltas_break(size):
    said = "<think>a < b</think>Use <think> tags."
    deltas = [{"content": said[at : at + size]} for at in range(0, len(said), size)]
    reply = decode(ChatDecoder, stream([*({"choices": [{"delta": d}]} for d in deltas), "[DONE]"]))
    assert (thinking_of(reply), text_of(reply.parts)) == ("a < b", "Use <think> tags.")


def test_an_error_in_mid_stream_is_raised_with_its_kind():
    events = [{"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}]
    with pytest.raises(ProviderError) as raised:
        decode(AnthropicDecoder, stream(events))
    assert raised.value.retryable


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("openrouter/qwen/qwen3:free", ("openrouter", "qwen/qwen3:free", None)),
        ("ollama/qwen3:8b:high", ("ollama", "qwen3:8b", "high")),
    ],
)
def test_a_model_id_may_hold_slashes_and_colons(text, parts):
    name = parse_model(text)
    assert (name.provider, name.id, name.thinking) == parts


def recordings():
    found = sorted(RECORDINGS.glob("*.json"))
    absent = pytest.param(None, marks=pytest.mark.skip(reason=f"no recordings in {RECORDINGS}"))
    return [pytest.param(path, id=path.stem) for path in found] or [absent]


@pytest.mark.parametrize("chunk", [1, 9, 10**9])
@pytest.mark.parametrize("path", recordings())
def test_a_recorded_response_decodes_to_its_expected_values(path, chunk):
    recording = json.loads(path.read_text())
    expected = recording["expect"]
    if recording["status"] != 200:
        error = from_response(recording["status"], {}, path.with_suffix(".body").read_bytes())
        assert expected["error"] in error.message
        return
    data = path.with_suffix(".sse").read_bytes()
    cuts = random.Random(0).sample(range(len(data)), k=len(data) // chunk)
    if expected.get("error"):
        with pytest.raises(ProviderError) as raised:
            decode(DECODERS[recording["wire"]], data, cuts)
        assert expected["error"] in raised.value.message
        return
    reply = decode(DECODERS[recording["wire"]], data, cuts)
    assert (text_of(reply.parts), thinking_of(reply)) == (expected["text"], expected["thinking"])
    assert [(c.name, c.arguments) for c in calls_of(reply.parts)] == [
        (c["name"], c["raw_arguments"] if c["arguments"] is None else c["arguments"])
        for c in expected["tool_calls"]
    ]
    counts = (reply.usage.input_tokens, reply.usage.output_tokens) if reply.usage else (None, None)
    assert counts == (expected["input_tokens"], expected["output_tokens"])


def quota(id):
    return [{"violations": [{"quotaId": id}]}, {"retryDelay": "48s"}]


@pytest.mark.parametrize(
    ("status", "error", "expected"),
    [
        (
            429,
            {"message": "You exceeded your quota", "details": quota("PerMinute")},
            ("rate_limit", 48, None),
        ),
        (
            429,
            {"message": "You exceeded your quota", "details": quota("PerDay")},
            ("quota", 48, None),
        ),
        (429, {"message": "Your context length is costly"}, ("rate_limit", None, None)),
        (503, {"message": "model not found yet: loading"}, ("overloaded", None, None)),
        (
            413,
            {"code": "rate_limit_exceeded", "message": "Limit 6000, Requested 9000"},
            ("overflow", None, 6000),
        ),
        (
            400,
            {"message": "count (9) exceeds the maximum number of tokens allowed (8)"},
            ("overflow", None, 8),
        ),
        (400, {"message": "API key not valid."}, ("auth", None, None)),
        (400, {"code": "content_policy_violation"}, ("refusal", None, None)),
        (422, {"message": "no"}, ("bad_request", None, None)),
    ],
)
def test_status_and_code_decide_the_kind_before_wording(status, error, expected):
    found = from_response(status, {}, json.dumps({"error": error}).encode())
    assert (found.kind, found.retry_after, found.window) == expected
