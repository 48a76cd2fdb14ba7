import asyncio
from collections.abc import Mapping

import httpx
from pydantic import Field

from pilothouse.core.base.errors import ToolError
from pilothouse.core.settings.schema import SearchSettings
from pilothouse.core.tools.base import Arguments, CallContext, Tool, ToolOutput
from pilothouse.core.web.fetching import LARGEST_PAGE, fetch, port_of
from pilothouse.core.web.pages import as_text
from pilothouse.core.web.searching import search


class FetchArguments(Arguments):
    url: str = Field(min_length=1)


class WebFetch(Tool[FetchArguments]):
    name, effect, arguments = "web_fetch", "none", FetchArguments

    async def run(self, arguments: FetchArguments, context: CallContext) -> ToolOutput:
        async def permit(url: httpx.URL, private: bool) -> None:
            host = url.raw_host.decode().rstrip(".")
            verdict = context.guard.policy.on_fetch(host, port_of(url), private=private)
            await context.guard.enforce(context.asking, str(url), verdict)

        page = await fetch(arguments.url, permit)
        text = context.bounded(await asyncio.to_thread(as_text, page))
        if page.status >= 400:
            raise ToolError(f"{page.url} gave HTTP {page.status}.\n{text[:500]}")
        cut = f"\n[Only the first {LARGEST_PAGE >> 20} MB were fetched.]" * page.cut
        return ToolOutput(f"[{page.url}]\n{text}{cut}")


class QueryArguments(Arguments):
    query: str = Field(min_length=1)


class WebSearch(Tool[QueryArguments]):
    name, effect, arguments = "web_search", "none", QueryArguments

    def __init__(self, settings: SearchSettings, environ: Mapping[str, str]) -> None:
        self._settings, self._environ = settings, environ

    async def run(self, arguments: QueryArguments, context: CallContext) -> ToolOutput:
        await context.guard.enforce(
            context.asking, arguments.query, context.guard.policy.on_search()
        )
        return ToolOutput(await search(arguments.query, self._settings, self._environ))
