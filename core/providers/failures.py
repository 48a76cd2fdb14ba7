"""Why a request failed, whether trying again can help, and what to tell the user.

Callers decide by an error's `kind`, never by its text. The kind comes from the first of these that
tells:

1. Status 413, and the few wordings that vendors send under a misleading code or status.
2. The provider's error code.
3. The HTTP status.
4. The wording of the message. It is last because a message may mention anything.
"""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any, Final

from pilothouse.core.base.text import clean, one_line
from pilothouse.core.messages.types import Json
from pilothouse.core.protocol.replies import ProviderFailure
from pilothouse.core.providers.reset_times import reset_in_body, reset_in_headers

_RETRYABLE_KINDS: Final[set[ProviderFailure]] = {
    "rate_limit",
    "overloaded",
    "network",
    "timeout",
    "unknown_ending",
}
_HOPELESS_KINDS: Final[set[ProviderFailure]] = {"overflow", "quota", "refusal"}
"""The same request cannot succeed, whatever a header says."""

_ADVICE: Final[dict[ProviderFailure, str]] = {
    "rate_limit": "Wait a little, then send again.",
    "quota": "Add credit with the provider, or choose another model.",
    "auth": "Check the key.",
    "overloaded": "Send again in a while, or choose another model.",
    "network": "Check that the server is running and the address is right, then send again.",
    "timeout": "Send again, or raise idle_timeout in the settings.",
    "overflow": "Shorten the message, or choose a model with a larger context window.",
    "not_found": "Check the model's name and the address (--model and --base-url, or /model).",
    "bad_request": "Check the model's name and options, or choose another model.",
    "refusal": "Rephrase, or choose another model.",
    "empty": "Send again, or choose another model.",
    "unknown_ending": "Send again, or choose another model.",
}
_KIND_BY_CODE: Final[dict[str, ProviderFailure]] = {
    "insufficient_quota": "quota",
    "billing_error": "quota",
    "billing_hard_limit_reached": "quota",
    "credit_balance_exhausted": "quota",
    "organization_spend_limit_exceeded": "quota",
    "organization_usage_limit_exceeded": "quota",
    "project_spend_limit_exceeded": "quota",
    "exceeded_current_quota_error": "quota",  # Kimi
    "Arrearage": "quota",  # Qwen
    "request_too_large": "overflow",
    "context_length_exceeded": "overflow",
    "exceed_context_size_error": "overflow",
    "authentication_error": "auth",
    "permission_error": "auth",
    "invalid_api_key": "auth",
    "model_not_found": "not_found",
    "not_found_error": "not_found",
    "rate_limit_error": "rate_limit",
    "rate_limit_exceeded": "rate_limit",
    "usage_limit_reached": "rate_limit",
    "overloaded_error": "overloaded",
    "api_error": "overloaded",
    "server_error": "overloaded",
    "content_filter": "refusal",
    "content_policy_violation": "refusal",
    "invalid_prompt": "refusal",
    "bio_policy": "refusal",
    "cyber_policy": "refusal",
    "misalignment_policy_violation": "refusal",
    "image_content_policy_violation": "refusal",
    "data_inspection_failed": "refusal",  # Qwen
    "data_residency_mismatch": "bad_request",
    # Z.AI's codes. It sends the first four with status 429.
    "1113": "quota",
    "1308": "quota",
    "1309": "quota",
    "1310": "quota",
    "1261": "overflow",
    "1301": "refusal",
}
_CODES_OF_USAGE_LIMITS: Final = ("1308", "1310")
"""Z.AI's limits for five hours and for a week."""
_KIND_BY_STATUS: Final[dict[int, ProviderFailure]] = {
    401: "auth",
    402: "quota",
    403: "auth",
    404: "not_found",
    408: "timeout",
    409: "overloaded",
    429: "rate_limit",
    501: "bad_request",
    502: "overloaded",
    503: "overloaded",
    504: "overloaded",
    529: "overloaded",
}
_BYTES: Final = (
    r"payload (size|too large)|(entity|body) (is )?too large|message size \d+ exceeds"
    r"|too many total text bytes"
)
_KIND_BY_DECISIVE_WORDING: Final[dict[ProviderFailure, str]] = {
    # OpenAI calls this a rate limit, but the request alone is over a minute's allowance.
    "overflow": r"request too large for .{0,200}tokens per min",
    # The second is how Gemini says that a model is not in the free tier.
    "quota": r"insufficient balance|quota exceeded for metric: \S+ limit: 0\b",
    "refusal": (
        r"content (filtering|management) policy|violat\w+ (our )?usage (polic|guidelines)"
        r"|input was flagged|considered high risk"
    ),
    # Local servers send these with status 500.
    "bad_request": (
        r"requires --jinja|image input is not supported|schema conversion failed"
        r"|required for image input|failed to (load|decode) image|image: unknown format"
    ),
}
_OVERFLOW_WORDINGS: Final = (
    r"(prompt|input) (is )?too (long|large)",  # Anthropic, Bedrock, Ollama
    r"exceed(s|ed)? (the )?(available |max |model's )?context",  # OpenAI, llama.cpp
    r"context[ _](length|size)|context[ _]window[ _]exceed",  # vLLM, Mistral, MiniMax
    r"maximum (prompt|allowed input|model) length",  # xAI, vLLM
    r"reduce the length of the messages",  # Groq, Cerebras
    r"maximum number of tokens",  # Gemini
    r"prompt exceeds max length|prompt ?超长",  # Z.AI
    r"exceeded model token limit",  # Kimi
    r"range of input length",  # Qwen
    r"token count of \d+ exceeds",  # Copilot
    r"`inputs` tokens \+ `max_new_tokens`",  # Together, Hugging Face
    r"too many (input )?tokens|token limit exceeded|input tokens exceed",
    _BYTES,
)
_KIND_BY_WORDING: Final[dict[ProviderFailure, str]] = {
    # First, since Bedrock throttles with "Too many tokens, please wait".
    "rate_limit": r"rate limit|too many requests|tokens, please wait",
    "overflow": "|".join(_OVERFLOW_WORDINGS),
    "quota": r"credit balance|reached your specified .{0,20}usage limits",
    "auth": r"(incorrect|invalid) api key|api key not valid",
    "not_found": r"model.{0,80}(not found|does not exist)|(invalid|unknown) model|valid model",
}
_WINDOW_WORDINGS: Final = "|".join(
    wording.replace("N", r"(\d+(?:,\d{3})*)")
    for wording in (
        "> N",
        "<= N",
        r"(?:context|maximum (?:prompt|model|allowed input)) (?:length|size) (?:is |of |\()N",
        "with N maximum context",
        r"tokens allowed \(?N",
        "limit N, requested",
        "limit(?::| of| is) N",
        r"should be \[1, ?N",
    )
)
_CODE_OF_A_BAD_REQUEST: Final = re.compile(r"(?i)invalid|image|validation|bad_?request")
_GOOGLE_RETRY_DELAY: Final = re.compile(r'"retryDelay": "(\d+(\.\d+)?)s"')
_LONGEST_RETRY_AFTER: Final = 365 * 86_400.0
"""Keeps a wild header within what can be shown as a date."""
_HTML_TAG: Final = re.compile(r"<[^<>]*>")


@dataclass
class ProviderError(Exception):
    """A failed request. As a string it is one line that ends with what to do next."""

    kind: ProviderFailure
    message: str
    provider: str = ""
    advice: str = ""
    """Replaces the usual advice for the kind."""
    status: int | None = None
    """The HTTP status, if the failure was a response."""
    request_id: str | None = None
    retry: bool | None = None
    """Overrides what the kind implies."""
    most_retries: int | None = None
    """Fewer than usual, where sending again is dear and unlikely to help."""
    retry_after: float | None = None
    """The seconds that the server asks to be left alone for."""
    resets_in: float | None = None
    """The seconds until the limit that was hit is lifted, if the server tells."""
    is_usage_limit: bool = False
    """An allowance is used up that renews by itself, as a balance does not."""
    is_unreached: bool = False
    """No connection could be made, and none has been since the engine started."""
    has_known_address: bool = False
    """The address is a vendor's own, so it cannot have been mistyped."""
    is_mid_reply: bool = False
    """Some of the reply had arrived."""
    window: int | None = None
    """The real context window, when an overflow reveals it."""
    counts_reply: bool = False
    """The overflow includes the room that was asked for the reply."""
    counts_bytes: bool = False
    """The overflow is of the request's bytes, not of its tokens."""
    code: str = ""
    """The provider's own name for the error."""
    parameter: str = ""
    """The part of the request that the provider blames, such as `tools[3].parameters`."""
    bad_call: bool = False
    """The server found fault with a call that the model wrote."""

    @property
    def retryable(self) -> bool:
        return self.kind in _RETRYABLE_KINDS if self.retry is None else self.retry

    @property
    def stated_wait(self) -> float:
        """The seconds before which, by the server's word, another try is useless. Else 0."""
        if self.kind == "quota":  # Gemini asks for a few seconds even when a day's quota is spent.
            return self.resets_in or 0
        return self.retry_after or self.resets_in or 0

    @property
    def headline(self) -> str:
        """What went wrong, without the advice."""
        request = f" (request {self.request_id})" if self.request_id else ""
        message = one_line(clean(self.message)).rstrip(".")
        return f"{self.provider}: {self.kind.replace('_', ' ')}: {message}{request}."

    def __str__(self) -> str:
        return f"{self.headline} {self.advice or _ADVICE[self.kind]}"


def from_response(status: int, headers: Mapping[str, str], body: bytes) -> ProviderError:
    """Reads a response whose status is an error. Its body may be JSON, HTML or plain text."""
    text = body.decode("utf-8", "replace").strip()
    try:
        payload = json.loads(text)
    except ValueError:
        payload = _HTML_TAG.sub(" ", text)
    error = from_payload(payload, status)
    error.status = status
    error.request_id = request_id(headers) or error.request_id
    if error.kind not in _HOPELESS_KINDS:
        error.retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
    if (seconds := _retry_after(headers)) is not None:
        error.retry_after = seconds
    if error.kind == "rate_limit" and not error.resets_in:
        error.resets_in = reset_in_headers(headers, time.time())
    if error.kind == "rate_limit" and error.resets_in:
        error.is_usage_limit = True
    return error


def from_payload(payload: Any, status: int | None = None) -> ProviderError:
    """Reads an error body. There is no status when it arrived in the middle of a stream."""
    if isinstance(payload, list) and payload:
        payload = payload[0]
    body = payload if isinstance(payload, dict) else {"message": payload}
    fields = body["error"] if isinstance(body.get("error"), dict) else body
    message = _message(fields, status)
    if status is None:
        status = _embedded_status(fields)
    codes = [str(fields.get("code")), str(fields.get("type"))]
    kind = _classify(status, codes, message)
    google_details = json.dumps(fields.get("details"))
    is_daily = "PerDay" in google_details
    if kind == "rate_limit" and is_daily:
        kind = "quota"
    error = ProviderError(kind, message, request_id=body.get("request_id"))
    error.code = str(fields.get("code") or "")
    error.parameter = str(fields.get("param") or "")
    error.bad_call = fields.get("code") == "tool_use_failed"
    if delay := _GOOGLE_RETRY_DELAY.search(google_details):
        error.retry_after = float(delay[1])
    if kind == "overflow":
        _describe_overflow(error, status)
    elif kind in ("rate_limit", "quota"):
        _describe_limit(error, fields, is_daily=is_daily)
    return error


def request_id(headers: Mapping[str, str]) -> str | None:
    return headers.get("request-id") or headers.get("x-request-id")


def _message(fields: Json, status: int | None) -> str:
    stated = fields.get("message") or fields.get("detail") or fields.get("error")
    message = str(stated or "").strip()
    if not message:
        message = f"HTTP {status}" if status else "the stream failed"
    # A router passes on the error of the provider behind it here.
    metadata = fields.get("metadata")
    if isinstance(metadata, dict) and metadata.get("raw"):
        return f"{message}: {metadata['raw']}"
    return message


def _embedded_status(fields: Json) -> int:
    """Returns the HTTP status that an error names in its body, or 0."""
    for key in ("code", "status_code"):
        status = fields.get(key)
        if isinstance(status, int):
            return status
    return 0


def _classify(status: int, codes: list[str], message: str) -> ProviderFailure:
    # Even if its code says that it is a rate limit, since no wait makes the request smaller.
    if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        return "overflow"
    if kind := _kind_by_wording(_KIND_BY_DECISIVE_WORDING, message):
        return kind
    for code in codes:
        if code in _KIND_BY_CODE:
            return _KIND_BY_CODE[code]
    if status in _KIND_BY_STATUS:
        return _KIND_BY_STATUS[status]
    if kind := _kind_by_wording(_KIND_BY_WORDING, message):
        return kind
    is_unexplained = not status and not _CODE_OF_A_BAD_REQUEST.search(" ".join(codes))
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or is_unexplained:
        return "overloaded"
    return "bad_request"


def _kind_by_wording(wordings: dict[ProviderFailure, str], message: str) -> ProviderFailure | None:
    for kind, wording in wordings.items():
        if re.search(wording, message, re.IGNORECASE):
            return kind
    return None


def _describe_limit(error: ProviderError, fields: Json, *, is_daily: bool) -> None:
    """Tells a limit that is lifted by itself from a balance that somebody must top up."""
    message = error.message.lower()
    if re.search(_KIND_BY_DECISIVE_WORDING["quota"], message):
        return
    if not is_daily:  # Gemini's "retry in" is a few seconds even then.
        error.resets_in = reset_in_body(fields, error.message, time.time())
    if error.kind == "rate_limit":
        error.is_usage_limit = bool(error.resets_in)
    else:
        names_its_end = bool(error.resets_in) and "usage limit" in message
        error.is_usage_limit = is_daily or names_its_end or error.code in _CODES_OF_USAGE_LIMITS


def _describe_overflow(error: ProviderError, status: int) -> None:
    message = error.message.lower()
    is_too_large = status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE or re.search(_BYTES, message)
    speaks_of_tokens = re.search("token|context|prompt|requested", message)
    error.counts_bytes = bool(is_too_large) and not speaks_of_tokens
    if not error.counts_bytes:
        error.window = _stated_window(message)
        error.counts_reply = bool(re.search("requested|max_(new_|completion_)?tokens", message))
    if "tokens per min" in message:
        error.advice = (
            "One request is more than the account may send in a minute. Raise that limit with "
            "the provider, or choose another model."
        )


def _stated_window(message: str) -> int | None:
    found = re.search(_WINDOW_WORDINGS, message)
    if found is None:
        return None
    return int(next(number for number in found.groups() if number).replace(",", ""))


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Returns the seconds to wait, from a header with milliseconds, seconds or a date."""
    with suppress(KeyError, ValueError):
        return min(_LONGEST_RETRY_AFTER, max(0.0, float(headers["retry-after-ms"]) / 1000))
    with suppress(KeyError, ValueError):
        return min(_LONGEST_RETRY_AFTER, max(0.0, float(headers["retry-after"])))
    with suppress(KeyError, ValueError):
        seconds = parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
        return min(_LONGEST_RETRY_AFTER, max(0.0, seconds))
    return None
