"""Reads what a provider's search found, in each format that has a search."""

import json
from typing import Final, NamedTuple
from urllib.parse import urlsplit

from pilothouse.core.messages.types import Json
from pilothouse.core.protocol.replies import Usage
from pilothouse.core.providers.decoders import anthropic, gemini, responses
from pilothouse.core.providers.failures import ProviderError, from_payload

_GOOGLE_REDIRECT_HOST: Final = "vertexaisearch.cloud.google.com"


class FoundPage(NamedTuple):
    """A page that was found."""

    title: str
    url: str
    host: str
    """The page's own. Google's URL is a redirect, which hides it."""


class SearchAnswer(NamedTuple):
    """The provider's account of what it found, the pages behind that, and what it charges for."""

    summary: str
    sources: list[FoundPage]
    """Those that the summary cites come first."""
    usage: Usage
    searches: int
    is_whole: bool
    problem: str = ""
    """The provider's code for a search that failed."""


def read_answer(wire: str, body: bytes) -> SearchAnswer:
    """Raises `ProviderError`."""
    try:
        response = json.loads(body)
        if response.get("error"):
            raise from_payload(response)
        return _READERS[wire](response)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise ProviderError("empty", "the response is not that of a search") from None


def _read_messages(response: Json) -> SearchAnswer:
    summary = ""
    cited: list[Json] = []
    found: list[Json] = []
    problem = ""
    searches = 0
    for block in response["content"]:
        if block["type"] == "text":
            summary += block["text"]
            cited += block.get("citations") or []
        elif block["type"] == "web_search_tool_result" and isinstance(block["content"], list):
            summary = ""  # What comes before a search only announces it.
            found += block["content"]
            searches += 1
        elif block["type"] == "web_search_tool_result":
            problem = block["content"]["error_code"]
    counts = response.get("usage") or {}
    usage = anthropic.read_usage(counts)
    searches = max(searches, (counts.get("server_tool_use") or {}).get("web_search_requests") or 0)
    is_whole = response.get("stop_reason") == "end_turn"
    return SearchAnswer(summary, _sources(cited + found), usage, searches, is_whole, problem)


def _read_responses(response: Json) -> SearchAnswer:
    summary = ""
    cited: list[Json] = []
    problem = ""
    searches = 0
    for item in response["output"]:
        if item["type"] == "message":
            for block in item["content"]:
                summary += block.get("text") or ""
                cited += block.get("annotations") or []
        elif item["type"] == "web_search_call" and item.get("status") == "failed":
            problem = "failed"
        elif item["type"] == "web_search_call":
            summary = ""
            action = (item.get("action") or {}).get("type", "search")
            if action == "search":  # Opening a page is free.
                searches += 1
    usage = responses.read_usage(response.get("usage") or {})
    is_whole = response.get("status") == "completed"
    return SearchAnswer(summary, _sources(cited), usage, searches, is_whole, problem)


def _read_gemini(response: Json) -> SearchAnswer:
    candidate = (response.get("candidates") or [{}])[0]
    parts = (candidate.get("content") or {}).get("parts") or []
    summary = "".join(part.get("text") or "" for part in parts if not part.get("thought"))
    grounding = candidate.get("groundingMetadata") or {}
    pages = [chunk["web"] for chunk in grounding.get("groundingChunks") or [] if "web" in chunk]
    sources = _sources([page | {"url": page.get("uri")} for page in pages])
    usage = gemini.read_usage(response.get("usageMetadata") or {})
    searches = len(grounding.get("webSearchQueries") or sources[:1])
    if response.get("modelVersion", "").startswith("gemini-2"):
        searches = min(searches, 1)  # These charge for the request, not for each query.
    is_whole = candidate.get("finishReason") == "STOP"
    problem = (response.get("promptFeedback") or {}).get("blockReason") or ""
    return SearchAnswer(summary, sources, usage, searches, is_whole, problem)


def _sources(pages: list[Json]) -> list[FoundPage]:
    """Returns each page once."""
    by_url: dict[str, FoundPage] = {}
    for page in pages:
        if url := page.get("url"):
            title = str(page.get("title") or "")
            host = urlsplit(url).hostname or ""
            if host == _GOOGLE_REDIRECT_HOST:
                host = str(page.get("domain") or title).lower()
            by_url.setdefault(url, FoundPage(title, url, host.rstrip(".")))
    return list(by_url.values())


_READERS: Final = {
    "anthropic": _read_messages,
    "responses": _read_responses,
    "gemini": _read_gemini,
}
