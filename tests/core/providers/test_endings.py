"""Only a reply that is known to be whole is success, and what cannot succeed is not retried."""

import json

import pytest

from pilothouse.core.providers.decoders.anthropic import AnthropicDecoder
from pilothouse.core.providers.decoders.chat import ChatDecoder
from pilothouse.core.providers.decoders.gemini import GeminiDecoder
from pilothouse.core.providers.decoders.responses import ResponsesDecoder
from pilothouse.core.providers.failures import ProviderError, from_payload, from_response
from support.script import Fails, calls, says, write
from support.wires import Anthropic, Chat, Gemini, Responses

DECODERS = {
    Chat: ChatDecoder,
    Anthropic: AnthropicDecoder,
    Responses: ResponsesDecoder,
    Gemini: GeminiDecoder,
}


def decode(wire, *ending, reply=None):
    decoder = DECODERS[wire](lambda *_: None)
    for event in [*wire.opening(reply or says("Half a sen"), (7, 3)), *ending]:
        text = event if isinstance(event, str) else json.dumps(event)
        decoder.feed(f"data: {text}\n\n".encode())
    return decoder.end()


def outcome(wire, *ending, reply=None):
    try:
        decoded = decode(wire, *ending, reply=reply)
    except ProviderError as error:
        return "retried" if error.retryable else error.kind
    return decoded.fault or decoded.stop


def choice(reason, **more):
    return {"choices": [{"delta": {}, "finish_reason": reason} | more]}


def response(event, **fields):
    return {"type": f"response.{event}", "response": fields}


@pytest.mark.parametrize("wire", DECODERS)
def test_a_stop_reason_means_the_same_on_every_wire(wire):
    expected = {
        "eos": "retried" if wire is Responses else "end",  # There, any reason means incomplete.
        "model_length": "length",
        "model_context_window_exceeded": "length",
        "sensitive": "refusal",
        "IMAGE_SAFETY": "refusal",
        "schema_enforcement_failed": "malformed",
        "MISSING_THOUGHT_SIGNATURE": "bad_request",
        "insufficient_system_resource": "retried",
        "error": "retried",
        "OTHER": "retried",
        "new_this_year": "retried",
    }
    found = {
        reason: outcome(wire, *wire.closing(says("", stop=reason), [], (7, 3)))
        for reason in expected
    }
    assert found == expected


@pytest.mark.parametrize(
    ("wire", "ending", "expected"),
    [
        (Chat, ["[DONE]"], "end"),
        (Chat, [], "retried"),
        (Chat, [choice("content_filter"), choice("stop")], "refusal"),
        (Chat, [choice("stop", native_finish_reason="MALFORMED_FUNCTION_CALL")], "malformed"),
        (Chat, [choice("stop", native_finish_reason="its_own_word")], "end"),
        (Chat, [choice("stop", error={"code": 402, "message": "No credit"})], "quota"),
        (Chat, [choice("stop", delta={"refusal": "I cannot."})], "refusal"),
        (Anthropic, [{"type": "message_stop"}], "end"),
        (Anthropic, ["[DONE]"], "retried"),
        (Gemini, ["[DONE]"], "retried"),
        (Gemini, [{"candidates": [{"finishReason": "FINISH_REASON_UNSPECIFIED"}]}], "retried"),
        (Gemini, [{"promptFeedback": {"blockReason": "OTHER"}}], "refusal"),
        (Responses, ["[DONE]"], "retried"),
        (Responses, [response("incomplete")], "retried"),
        (Responses, [response("completed", status="cancelled")], "retried"),
        (Responses, [response("failed", error={"code": "bio_policy"})], "refusal"),
        (Responses, [response("failed", error={"code": "image_too_small"})], "bad_request"),
    ],
)
def test_an_odd_ending_is_not_guessed_at(wire, ending, expected):
    assert outcome(wire, *ending) == expected


def test_a_full_window_with_no_reply_is_an_overflow():
    assert outcome(Chat, choice("model_context_window_exceeded"), reply=says("")) == "overflow"


def test_reasoning_that_is_encrypted_only_in_the_last_event_can_be_sent_back():
    item = {"type": "reasoning", "id": "rs_1", "summary": []}
    done = {"type": "response.output_item.done", "output_index": 0, "item": item}
    whole = item | {"encrypted_content": "secret"}
    reply = decode(Responses, done, response("completed", output=[whole]), reply=says(""))
    assert reply.parts[0].replay == whole


TOO_LARGE = "Request too large for m on tokens per min (TPM): Limit 30000, Requested 45000."


@pytest.mark.parametrize(
    ("status", "code", "message", "kind", "window"),
    [
        (429, "rate_limit_exceeded", TOO_LARGE, "overflow", 30000),
        (429, "rate_limit_exceeded", "Limit 300, Used 200, Requested 200", "rate_limit", None),
        (400, None, "Input is too long for requested model.", "overflow", None),
        (400, "1261", "Prompt exceeds max length", "overflow", None),
        (400, None, "Your request exceeded model token limit: 262144", "overflow", 262144),
        (400, None, "Range of input length should be [1, 129024]", "overflow", 129024),
        (400, None, "Range of max_tokens should be [1, 8192]", "bad_request", None),
        (400, None, "invalid params, context window exceeds limit", "overflow", None),
        (400, None, "prompt token count of 9000 exceeds the limit of 8000", "overflow", 8000),
        (400, None, "Input length (9) exceeds model's maximum context length (8).", "overflow", 8),
        (400, None, "has 9,000 tokens, but the context size is 8,192 tokens", "overflow", 8192),
        (400, None, "Request payload size exceeds the limit: 20971520 bytes.", "overflow", None),
        (None, None, "Too many tokens, please wait before trying again.", "rate_limit", None),
        (429, "1113", "余额不足", "quota", None),
        (429, "exceeded_current_quota_error", "Suspended", "quota", None),
        (429, None, "Quota exceeded for metric: a/free_tier, limit: 0, model: m", "quota", None),
        (403, None, 'm requires moderation. Your input was flagged for "x"', "refusal", None),
        (None, "api_error", "Output blocked by content filtering policy", "refusal", None),
        (400, "data_inspection_failed", "Inappropriate content.", "refusal", None),
        (500, "server_error", "tools param requires --jinja flag", "bad_request", None),
    ],
)
def test_each_vendor_s_wording_has_its_kind(status, code, message, kind, window):
    error = from_payload({"error": {"code": code, "message": message}}, status)
    assert (error.kind, error.window) == (kind, window)


def test_no_header_makes_an_overflow_worth_sending_again():
    assert not from_response(429, {"x-should-retry": "true"}, TOO_LARGE.encode()).retryable


async def test_an_unknown_ending_is_retried_twice_and_then_fails(bench, quick_retries):
    run = await bench.run(*[calls(write("a"), text="Half a sen", stop="odd")] * 3)
    assert run.result.status == "failed" and "unknown reason (odd)" in run.result.reason
    assert run.result.provider_failure == "unknown_ending"
    assert not (bench.root / "a").exists()


async def test_a_server_that_gives_reasons_is_not_believed_without_one(bench, quick_retries):
    closed_early = Fails(
        200, 'data: {"choices":[{"delta":{"content":"Half"}}]}\n\ndata: [DONE]\n\n'
    )
    run = await bench.run(calls(write("a")), closed_early, says("Whole."))
    assert run.result.text == "Whole."


async def test_a_call_in_a_refused_reply_does_not_run_and_the_session_goes_on(bench, each_wire):
    refused = calls(write("a"), text="Sure.", thinking="Hm.", stop="content_filter")
    reasons = {"anthropic": "(cyber: No.)", "gemini": "(SAFETY)"}
    async with bench.open(refused, says("Fine.")) as session:
        result = await session.turn()
        assert result.status == "failed"
        assert reasons.get(bench.provider, "(content_filter)") in result.reason
        assert (await session.turn()).status == "done"
    assert not (bench.root / "a").exists()


async def test_a_short_history_is_sent_again_with_less_room_for_the_reply(bench):
    too_large = Fails(429, {"error": {"code": "rate_limit_exceeded", "message": TOO_LARGE}})
    run = await bench.run(too_large, says("Hi."), model="anthropic/mock")
    assert run.result.text == "Hi." and not run.of("retrying")
    assert bench.server.requests[1].body["max_tokens"] < 30000
