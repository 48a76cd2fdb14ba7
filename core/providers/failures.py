"""Why a request failed, whether trying again can help, and what to tell the user.

Callers decide by an error's `kind`, never by its text. The kind comes from the first of these that
tells: status 413, the provider's error code, the HTTP status, the wording of the message. Wording
is last because a message may mention anything.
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

_RETRYABLE_KINDS: Final[set[ProviderFailure]] = {"rate_limit", "overloaded", "network", "timeout"}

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
}
_KIND_BY_CODE: Final[dict[str, ProviderFailure]] = {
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
_KIND_BY_STATUS: Final[dict[int, ProviderFailure]] = {
    401: "auth",
    402: "quota",
    403: "auth",
    404: "not_found",
    408: "timeout",
    409: "overloaded",
    429: "rate_limit",
    502: "overloaded",
    503: "overloaded",
    504: "overloaded",
    529: "overloaded",
}
_KIND_BY_WORDING: Final[dict[ProviderFailure, str]] = {
    "overflow": (
        r"prompt (is )?too long|exceeds? (the )?(available |max )?context|context length"
        r"|maximum prompt length|reduce the length of the messages|maximum number of tokens"
    ),
    "quota": r"credit balance",
    "auth": r"(incorrect|invalid) api key|api key not valid",
    "not_found": r"model.{0,80}(not found|does not exist)|(invalid|unknown) model|valid model",
    "bad_request": r"requires --jinja|image input is not supported",
}
_WINDOW_WORDINGS: Final = re.compile(
    r"> (\d+)|context length is (\d+)|with (\d+) maximum context|prompt length is (\d+)"
    r"|context size \((\d+)|tokens allowed \((\d+)|Limit (\d+), Requested"
)
_GOOGLE_RETRY_DELAY: Final = re.compile(r'"retryDelay": "(\d+(\.\d+)?)s"')
_HTML_TAG: Final = re.compile(r"<[^<>]*>")


@dataclass
class ProviderError(Exception):
    """A failed request. As a string it is one line that ends with what to do next."""

    kind: ProviderFailure
    message: str
    provider: str = ""
    advice: str = ""
    """Replaces the usual advice for the kind."""
    request_id: str | None = None
    retry: bool | None = None
    """Overrides what the kind implies."""
    retry_after: float | None = None
    """The seconds that the server asks to be left alone for."""
    window: int | None = None
    """The real context window, when an overflow reveals it."""
    bad_call: bool = False
    """The server found fault with a call that the model wrote."""

    @property
    def retryable(self) -> bool:
        return self.kind in _RETRYABLE_KINDS if self.retry is None else self.retry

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
    error.request_id = request_id(headers) or error.request_id
    error.retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
    if (seconds := _retry_after(headers)) is not None:
        error.retry_after = seconds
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
    if kind == "rate_limit" and "PerDay" in google_details:
        kind = "quota"
    error = ProviderError(kind, message, request_id=body.get("request_id"))
    error.bad_call = fields.get("code") == "tool_use_failed"
    if delay := _GOOGLE_RETRY_DELAY.search(google_details):
        error.retry_after = float(delay[1])
    if kind == "overflow":
        error.window = _stated_window(message)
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
    for code in codes:
        if code in _KIND_BY_CODE:
            return _KIND_BY_CODE[code]
    if status in _KIND_BY_STATUS:
        return _KIND_BY_STATUS[status]
    for kind, wording in _KIND_BY_WORDING.items():
        if re.search(wording, message, re.IGNORECASE):
            return kind
    is_unexplained = not status and "invalid_request_error" not in codes
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or is_unexplained:
        return "overloaded"
    return "bad_request"


def _stated_window(message: str) -> int | None:
    found = _WINDOW_WORDINGS.search(message)
    if found is None:
        return None
    return int(next(number for number in found.groups() if number))


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Returns the seconds to wait, from a header with milliseconds, seconds or a date."""
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
