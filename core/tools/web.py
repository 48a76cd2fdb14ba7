"""The tools that fetch a page and search the web. Each loads `core.web` when it is first used."""

import asyncio
from collections.abc import Collection, Mapping
from http import HTTPStatus
from typing import Final

import httpx
from pydantic import Field

from pilothouse.core.base.errors import ToolError
from pilothouse.core.settings.schema import SearchSettings
from pilothouse.core.system.http_client import HttpClientFactory
from pilothouse.core.tools.base import Arguments, CallContext, Tool, ToolOutput
from pilothouse.core.workspace.permissions import SearchWeb

_ERROR_PAGE_CHARACTERS: Final = 500


class FetchArguments(Arguments):
    """The page to fetch."""

    url: str = Field(min_length=1)


class WebFetch(Tool[FetchArguments]):
    """Fetches a page as text. The guard is asked about the URL and about each redirect."""

    name = "web_fetch"
    effect = "none"
    arguments = FetchArguments

    def __init__(self, http: HttpClientFactory) -> None:
        self._http = http

    def permission(self, arguments: FetchArguments, context: CallContext) -> None:
        """A verdict needs the host's address, so `run` asks for one at each hop."""

    async def run(self, arguments: FetchArguments, context: CallContext) -> ToolOutput:
        from pilothouse.core.web.fetching import MAX_PAGE_MEGABYTES, fetch, port_of
        from pilothouse.core.web.pages import page_text

        async def permit(url: httpx.URL, private: bool) -> None:
            host = url.raw_host.decode().rstrip(".")
            await context.guard.permit_fetch(
                context.call, str(url), host, port_of(url), private=private
            )

        page = await fetch(arguments.url, permit, self._http)
        text = context.bounded(await asyncio.to_thread(page_text, page))
        if page.status >= HTTPStatus.BAD_REQUEST:
            raise ToolError(f"{page.url} gave HTTP {page.status}.\n{text[:_ERROR_PAGE_CHARACTERS]}")
        output = f"[{page.url}]\n{text}"
        if page.truncated:
            output += f"\n[Only the first {MAX_PAGE_MEGABYTES} MB were fetched.]"
        return ToolOutput(output)


class SearchArguments(Arguments):
    """What to search the web for."""

    query: str = Field(min_length=1)


class WebSearch(Tool[SearchArguments]):
    """Sends a query to the search service that the settings name."""

    name = "web_search"
    effect = "none"
    arguments = SearchArguments

    def __init__(
        self, settings: SearchSettings, environ: Mapping[str, str], http: HttpClientFactory
    ) -> None:
        self._settings = settings
        self._environ = environ
        self._http = http

    def permission(self, arguments: SearchArguments, context: CallContext) -> SearchWeb:
        return SearchWeb(arguments.query)

    async def run(self, arguments: SearchArguments, context: CallContext) -> ToolOutput:
        from pilothouse.core.web.searching import search

        results = await search(arguments.query, self._settings, self._environ, self._http)
        return ToolOutput(results)


class ProviderWebSearch(Tool[SearchArguments]):
    """Stands in for `WebSearch` when no service is named, for models whose provider can search."""

    name = "web_search"
    effect = "none"
    arguments = SearchArguments

    def __init__(self, providers_with_search: Collection[str]) -> None:
        self._providers = providers_with_search

    def is_offered_to(self, model_name: str) -> bool:
        return model_name.partition("/")[0] in self._providers

    def permission(self, arguments: SearchArguments, context: CallContext) -> SearchWeb:
        return SearchWeb(arguments.query)

    async def run(self, arguments: SearchArguments, context: CallContext) -> ToolOutput:
        return ToolOutput(await context.search_with_provider(arguments.query))
