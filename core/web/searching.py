"""Asks the search service that the settings name."""

import html
import re
from collections.abc import Mapping
from typing import Final

import httpx

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import one_line
from pilothouse.core.settings.schema import SearchSettings
from pilothouse.core.web.fetching import TIMEOUT, verification

KEY_VARIABLE: Final = "BRAVE_API_KEY"
MOST_RESULTS: Final = 8
_BRAVE: Final = "https://api.search.brave.com/res/v1/web/search"


def search_problem(settings: SearchSettings, environ: Mapping[str, str]) -> str | None:
    if settings.service == "brave":
        return None if environ.get(KEY_VARIABLE) else f"Brave needs a key. Set {KEY_VARIABLE}."
    return None if settings.url else "SearXNG needs an address. Set search.url."


async def search(query: str, settings: SearchSettings, environ: Mapping[str, str]) -> str:
    brave = settings.service == "brave"
    base = (settings.url or _BRAVE).rstrip("/")
    headers = {"X-Subscription-Token": environ[KEY_VARIABLE].strip()} if brave else {}
    try:
        url = httpx.URL(base if brave else f"{base.removesuffix('/search')}/search")
        direct = url.host in ("localhost", "127.0.0.1", "::1")
        async with httpx.AsyncClient(
            timeout=TIMEOUT, verify=verification(url), trust_env=not direct
        ) as client:
            fields = {"q": query} if brave else {"q": query, "format": "json"}
            found = (
                (await client.get(url, params=fields, headers=headers)).raise_for_status().json()
            )
        results = (found.get("web", {}) if brave else found).get("results", [])[:MOST_RESULTS]
        lines = [
            f"{_plain(one.get('title'))}\n{one_line(str(one.get('url')))}\n"
            + _plain(one.get("description") or one.get("content"))
            for one in results
        ]
    except httpx.HTTPStatusError as error:
        check = KEY_VARIABLE if brave else "that the instance allows the json format"
        raise ToolError(
            f"The search service said {error.response.status_code}. Check {check}."
        ) from None
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, AttributeError, TypeError) as error:
        raise ToolError(
            f"The search service gave no results ({error}). Check search.url."
        ) from None
    return "\n\n".join(lines) or "Nothing was found."


def _plain(text: object) -> str:
    return one_line(html.unescape(re.sub(r"<[^<>]*>", "", str(text or ""))))
