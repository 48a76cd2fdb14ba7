"""Why a request failed, whether trying again can help, and what to tell the person."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Final, Literal

from pilothouse.core.base.text import clean, one_line

Kind = Literal[
    "rate_limit",
    "quota",
    "auth",
    "overloaded",
    "network",
    "timeout",
    "overflow",
    "not_found",
    "bad_request",
    "refusal",
    "empty",
]

RETRYABLE: Final = {"rate_limit", "overloaded", "network", "timeout"}

_ADVICE: Final[dict[Kind, str]] = {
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
}
_KIND_BY_CODE: Final[dict[str, Kind]] = {
    "insufficient_quota": "quota",
    "billing_error": "quota",
    "context_length_exceeded": "overflow",
    "exceed_context_size_error": "overflow",
    "authentication_error": "auth",
    "permission_error": "auth",
    "invalid_api_key": "auth",
    "model_not_found": "not_found",
    "not_found_error": "not_found",
    "rate_limit_error": "rate_limit",
    "rate_limit_exceeded": "rate_limit",
    "overloaded_error": "overloaded",
    "api_error": "overloaded",
    "server_error": "overloaded",
    "content_filter": "refusal",
    "content_policy_violation": "refusal",
    "invalid_prompt": "refusal",
}
_KIND_BY_STATUS: Final[dict[int, Kind]] = {
    401: "auth",
    402: "quota",
    403: "auth",
    404: "not_found",
    408: "timeout",
    409: "overloaded",
    429: "rate_limit",
    **dict.fromkeys((502, 503, 504, 529), "overloaded"),
}
_KIND_BY_WORDING: Final[dict[Kind, str]] = {
    "overflow": (
        r"prompt (is )?too long|exceeds? (the )?(available |max )?context|context length"
        r"|maximum prompt length|reduce the length of the messages|maximum number of tokens"
    ),
    "quota": r"credit balance",
    "auth": r"(incorrect|invalid) api key|api key not valid",
    "not_found": r"model.{0,80}(not found|does not exist)|(invalid|unknown) model|valid model",
    "bad_request": r"requires --jinja|image input is not supported",
}
_WINDOW: Final = re.compile(
    r"> (\d+)|context length is (\d+)|with (\d+) maximum context|prompt length is (\d+)"
    r"|context size \((\d+)|tokens allowed \((\d+)|Limit (\d+), Requested"
)


@dataclass
class ProviderError(Exception):
    kind: Kind
    message: str
    provider: str = ""
    advice: str = ""
    request_id: str | None = None
    retry: bool | None = None
    """Overrides what the kind implies."""
    retry_after: float | None = None
    window: int | None = None
    """The real context window, when an overflow reveals it."""
    bad_call: bool = False
    """The server found fault with a call that the model wrote."""

    @property
    def retryable(self) -> bool:
        return self.kind in RETRYABLE if self.retry is None else self.retry

    @property
    def headline(self) -> str:
        request = f" (request {self.request_id})" if self.request_id else ""
        message = one_line(clean(self.message)).rstrip(".")
        return f"{self.provider}: {self.kind.replace('_', ' ')}: {message}{request}."

    def __str__(self) -> str:
        return f"{self.headline} {self.advice or _ADVICE[self.kind]}"


def from_response(status: int, headers: Mapping[str, str], body: bytes) -> ProviderError:
    text = body.decode("utf-8", "replace").strip()
    try:
        payload = json.loads(text)
    except ValueError:
        payload = re.sub(r"<[^<>]*>", " ", text)
    error = from_payload(payload, status)
    error.request_id = request_id(headers) or error.request_id
    error.retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
    if (hint := _retry_after(headers)) is not None:
        error.retry_after = hint
    return error


def request_id(headers: Mapping[str, str]) -> str | None:
    return headers.get("request-id") or headers.get("x-request-id")


def from_payload(payload: Any, status: int | None = None) -> ProviderError:
    """Reads an error body. There is no status when it arrived in the middle of a stream."""
    if isinstance(payload, list) and payload:
        payload = payload[0]
    outer = payload if isinstance(payload, dict) else {"message": payload}
    inner = outer["error"] if isinstance(outer.get("error"), dict) else outer
    said = inner.get("message") or inner.get("detail") or inner.get("error")
    message = str(said or "").strip() or (f"HTTP {status}" if status else "the stream failed")
    if isinstance(extra := inner.get("metadata"), dict) and extra.get("raw"):
        message = f"{message}: {extra['raw']}"
    if status is None:
        status = next((c for k in ("code", "status_code") if isinstance(c := inner.get(k), int)), 0)
    kind = _kind(status, [str(inner.get(key)) for key in ("code", "type")], message)
    details = json.dumps(inner.get("details"))  # Google's.
    if kind == "rate_limit" and "PerDay" in details:
        kind = "quota"
    error = ProviderError(kind, message, request_id=outer.get("request_id"))
    error.bad_call = inner.get("code") == "tool_use_failed"
    if delay := re.search(r'"retryDelay": "(\d+(\.\d+)?)s"', details):
        error.retry_after = float(delay[1])
    if kind == "overflow" and (found := _WINDOW.search(message)):
        error.window = int(next(filter(None, found.groups())))
    return error


def _kind(status: int, codes: list[str], message: str) -> Kind:
    if status == 413:  # Even as a rate limit, since no wait makes the request smaller.
        return "overflow"
    for code in codes:
        if code in _KIND_BY_CODE:
            return _KIND_BY_CODE[code]
    if status in _KIND_BY_STATUS:
        return _KIND_BY_STATUS[status]
    for kind, wording in _KIND_BY_WORDING.items():
        if re.search(wording, message, re.IGNORECASE):
            return kind
    unexplained = not status and "invalid_request_error" not in codes
    return "overloaded" if status >= 500 or unexplained else "bad_request"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
