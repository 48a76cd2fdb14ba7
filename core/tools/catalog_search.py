"""The tool that finds the skills and agents for which their lists have no room."""

from typing import Final

from pilothouse.core.extensions.catalog import Catalog
from pilothouse.core.tools.base import Arguments, CallContext, SessionTool, ToolOutput

_MOST_RESULTS: Final = 10


class CatalogSearchArguments(Arguments):
    """What to look for."""

    query: str


class CatalogSearch(SessionTool[CatalogSearchArguments]):
    """It is described to the model only if a list has been cut."""

    name = "catalog_search"
    effect = "none"
    arguments = CatalogSearchArguments

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def is_offered_to(self, model_name: str) -> bool:
        return self._catalog.is_cut

    async def run(self, arguments: CatalogSearchArguments, context: CallContext) -> ToolOutput:
        found = self._catalog.search(arguments.query)
        if not found:
            return ToolOutput("No skill or agent matches. Try other words, or go on without one.")
        lines: list[str] = []
        room = context.output_limit
        for entry in found[:_MOST_RESULTS]:
            line = f"- {entry.kind} {entry.name}: {entry.description}"
            room -= len(line.encode(errors="replace"))
            if lines and room < 0:
                break
            lines.append(line)
        if len(found) > len(lines):
            lines.append(f"[{len(found) - len(lines):,} more match less well.]")
        return ToolOutput("\n".join(lines))
