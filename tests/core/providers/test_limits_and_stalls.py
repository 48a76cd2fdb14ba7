import json
import time

import pytest

from pilothouse.core.providers import reply_stream
from pilothouse.core.providers.decoders.anthropic import AnthropicDecoder
from pilothouse.core.providers.decoders.chat import ChatDecoder
from pilothouse.core.providers.decoders.gemini import GeminiDecoder
from pilothouse.core.providers.decoders.responses import ResponsesDecoder
from pilothouse.core.providers.failures import from_response
from support.script import says

NOON = 1_798_804_800  # 2027-01-01, UTC.
DAILY = [{"violations": [{"quotaId": "RequestsPerDay"}]}, {"retryDelay": "48s"}]
SPEND_CAP = "You have reached your specified API usage limits. You will regain access on"


def error_at_noon(monkeypatch, status, fields, headers=None):
    monkeypatch.setattr(time, "time", lambda: NOON)
    body = json.dumps({"error": {"message": "No."} | fields}).encode()
    return from_response(status, headers or {}, body)


@pytest.mark.parametrize(
    ("status", "fields", "headers", "seconds"),
    [
        (429, {"type": "usage_limit_reached", "resets_in_seconds": 7140}, {}, 7140),
        (429, {"type": "usage_limit_reached", "resets_at": NOON + 900}, {}, 900),
        (429, {"message": "Please try again in 1h2m3.5s. Need more?"}, {}, 3723.5),
        (429, {"message": "Retry after 2 hours and 5 minutes."}, {}, 7500),
        (429, {"message": "Limit hit, resets at 2027-01-01T15:00:00+02:00"}, {}, 3600),
        (429, {"message": "You've hit your limit · resets 3am (Asia/Tokyo)"}, {}, 6 * 3600),
        (400, {"message": f"{SPEND_CAP} 2027-01-02 at 00:00 UTC."}, {}, 12 * 3600),
        (429, {"metadata": {"headers": {"X-RateLimit-Reset": f"{NOON + 60}000"}}}, {}, 60),
        (
            429,
            {},
            {
                "x-ratelimit-remaining-tokens": "0",
                "x-ratelimit-reset-tokens": "6m0s",
                "x-ratelimit-remaining-requests": "9",
                "x-ratelimit-reset-requests": "20h",
            },
            360,
        ),
        (
            429,
            {},
            {
                "anthropic-ratelimit-tokens-remaining": "0",
                "anthropic-ratelimit-tokens-reset": "2027-01-01T12:10:00Z",
            },
            600,
        ),
        (429, {"code": "1308", "message": "Your limit will reset at 2027-01-01 23:00:00"}, {}, 0),
        (429, {"message": "Please retry in 48s.", "details": DAILY}, {}, 0),
    ],
)
def test_a_usage_limit_and_its_end_are_read(monkeypatch, status, fields, headers, seconds):
    error = error_at_noon(monkeypatch, status, fields, headers)
    assert error.is_usage_limit and error.stated_wait == seconds


@pytest.mark.parametrize(
    ("status", "fields"),
    [
        (402, {"message": "Add credit, and try again in 5 minutes."}),
        (429, {"code": "insufficient_quota"}),
        (
            429,
            {"message": "Quota exceeded for metric: a/b limit: 0. Retry in 9s.", "details": DAILY},
        ),
        (429, {"message": "It resets at 25:99 (No/Where), or 2027-13-45T00:00Z", "resets_at": [1]}),
        (429, {"resets_at": NOON - 5, "resets_in_seconds": 10**400}),
    ],
)
def test_a_balance_or_a_nonsensical_time_is_no_usage_limit(monkeypatch, status, fields):
    assert not error_at_noon(monkeypatch, status, fields).is_usage_limit


def decoder_after(decoder_class, *events):
    decoder = decoder_class(lambda *_: None)
    for event in events:
        decoder.feed(f": comment\n\ndata: {json.dumps(event)}\n\n".encode())
    return decoder


def block(kind):
    return {"type": "content_block_start", "index": 0, "content_block": {"type": kind}}


def item(kind):
    return {"type": "response.output_item.added", "output_index": 0, "item": {"type": kind}}


TEXT_EVENTS = {
    ChatDecoder: lambda text: {"choices": [{"delta": {"content": text}}]},
    GeminiDecoder: lambda text: {"candidates": [{"content": {"parts": [{"text": text}]}}]},
    AnthropicDecoder: lambda text: {
        "type": "content_block_delta",
        "index": 0,
        "delta": {"text": text},
    },
    ResponsesDecoder: lambda text: {"type": "response.output_text.delta", "delta": text},
}


@pytest.mark.parametrize("decoder_class", TEXT_EVENTS)
def test_only_content_is_progress(decoder_class):
    text = TEXT_EVENTS[decoder_class]
    opening = block("text"), text("Hello")
    before = decoder_after(decoder_class, *opening).progress
    keep_alives = {"type": "ping"}, {}, text(""), text("\n")
    assert decoder_after(decoder_class, *opening, *keep_alives).progress == before
    assert decoder_after(decoder_class, *opening, text("more")).progress > before


def test_a_stream_tells_when_its_model_is_thinking():
    assert decoder_after(AnthropicDecoder, block("thinking")).may_be_thinking
    assert decoder_after(ResponsesDecoder, item("reasoning")).may_be_thinking
    assert not decoder_after(AnthropicDecoder, block("text")).may_be_thinking
    assert not decoder_after(ResponsesDecoder, item("message")).may_be_thinking


async def test_a_stream_of_keep_alives_is_cut_and_retried(
    bench, each_wire, quick_retries, monkeypatch
):
    monkeypatch.setattr(reply_stream, "PATIENCE", 0.0001)
    run = await bench.run(says("Hm", keep_alive="processing"), *[says("Back.")] * 6)
    assert run.result.text == "Back."
    assert "nothing but keep-alives" in run.of("retrying")[0].reason
