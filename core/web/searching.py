"""Asks the search service that the settings name."""

import html
import re
from collections.abc import Mapping
from typing import Final

import httpx

from pilothouse.core.base.errors import ToolError, UserError
from pilothouse.core.base.text import one_line
from pilothouse.core.messages.types import Json
from pilothouse.core.settings.presets import SEARCH_KEY_VARIABLE
from pilothouse.core.settings.schema import SearchSettings
from pilothouse.core.system.http_client import HttpClientFactory
from pilothouse.core.web.fetching import TIMEOUT

MAX_RESULTS: Final = 8
_BRAVE_URL: Final = "https://api.search.brave.com/res/v1/web/search"


def search_problem(settings: SearchSettings, environ: Mapping[str, str]) -> str | None:
    """Returns what the configured service still needs before it can be used, if anything."""
    if settings.service == "brave":
        has_key = environ.get(SEARCH_KEY_VARIABLE)
        return None if has_key else f"Brave needs a key. Set {SEARCH_KEY_VARIABLE}."
    return None if settings.url else "SearXNG needs an address. Set search.url."


async def search(
    query: str, settings: SearchSettings, environ: Mapping[str, str], http: HttpClientFactory
) -> str:
    """Returns the first results as text. Raises `ToolError` if the service fails."""
    is_brave = settings.service == "brave"
    base_url = (settings.url or _BRAVE_URL).rstrip("/")
    try:
        if is_brave:
            results = await _search_brave(
                query, base_url, environ[SEARCH_KEY_VARIABLE].strip(), http
            )
        else:
            results = await _search_searxng(query, base_url, http)
        entries = [_format_result(result) for result in results[:MAX_RESULTS]]
    except UserError as error:
        raise ToolError(str(error)) from None
    except httpx.HTTPStatusError as error:
        likely_cause = (
            SEARCH_KEY_VARIABLE if is_brave else "that the instance allows the json format"
        )
        raise ToolError(
            f"The search service said {error.response.status_code}. Check {likely_cause}."
        ) from None
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, AttributeError, TypeError) as error:
        # The last three come from a body that is not JSON, or not in the shape expected.
        raise ToolError(
            f"The search service gave no results ({error}). Check search.url."
        ) from None
    return "\n\n".join(entries) or "Nothing was found."


async def _search_brave(query: str, url: str, key: str, http: HttpClientFactory) -> list[Json]:
    body = await _get_json(url, {"q": query}, {"X-Subscription-Token": key}, http)
    results: list[Json] = body.get("web", {}).get("results", [])
    return results


async def _search_searxng(query: str, base_url: str, http: HttpClientFactory) -> list[Json]:
    url = f"{base_url.removesuffix('/search')}/search"
    body = await _get_json(url, {"q": query, "format": "json"}, {}, http)
    results: list[Json] = body.get("results", [])
    return results


async def _get_json(
    url: str, params: Mapping[str, str], headers: Mapping[str, str], http: HttpClientFactory
) -> Json:
    async with http.client(url, timeout=TIMEOUT) as client:
        response = await client.get(url, params=params, headers=headers)
    body: Json = response.raise_for_status().json()
    return body


def _format_result(result: Json) -> str:
    title = _strip_html(result.get("title"))
    url = one_line(str(result.get("url")))
    snippet = _strip_html(result.get("description") or result.get("content"))
    return f"{title}\n{url}\n{snippet}"


def _strip_html(text: object) -> str:
    without_tags = re.sub(r"<[^<>]*>", "", str(text or ""))
    return one_line(html.unescape(without_tags))
