"""The tool that answers questions about the code's structure."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from pilothouse.core.base.errors import ToolError
from pilothouse.core.code_graph.symbols import MAX_PARSED_BYTES, as_dotted_name, outline, parse_file
from pilothouse.core.messages.tokens import BYTES_PER_TOKEN
from pilothouse.core.tools.base import Arguments, CallContext, Tool, ToolOutput
from pilothouse.core.workspace.permissions import ReadPath

if TYPE_CHECKING:
    from pilothouse.core.code_graph.index import GraphIndex
    from pilothouse.core.code_graph.indexer import GraphIndexer


class CodeArguments(Arguments):
    """What to show, and of which path or symbol."""

    action: Literal["outline", "source", "callers", "callees", "map"]
    path: str = ""
    symbol: str = Field("", description="name or Class.name")
    tokens: int = Field(1500, ge=50, description="Size of a map")


class Code(Tool[CodeArguments]):
    """Outlines a file by parsing it, and answers everything else from the code graph."""

    name = "code"
    effect = "none"
    arguments = CodeArguments

    def __init__(self, graphs_folder: Path) -> None:
        self._graphs_folder = graphs_folder
        self._indexers: dict[Path, GraphIndexer] = {}
        """One for each tree, since sub-agents in worktrees share this tool."""

    async def close(self) -> None:
        for indexer in self._indexers.values():
            await indexer.close()

    def permission(self, arguments: CodeArguments, context: CallContext) -> ReadPath:
        return ReadPath(arguments.path or str(context.files.root))

    async def run(self, arguments: CodeArguments, context: CallContext) -> ToolOutput:
        path = context.granted_path
        context.files.require(path)
        if arguments.action == "outline":
            return ToolOutput(await _outline_of(path, context.output_limit))
        if arguments.action != "map" and not arguments.symbol.strip():
            raise ToolError(f"{arguments.action} needs a symbol.")
        if not path.is_relative_to(context.files.root):
            raise ToolError("Only the workspace is indexed. Use outline and read.")
        return ToolOutput(context.bounded(await self._ask_the_index(arguments, path, context)))

    async def _ask_the_index(
        self, arguments: CodeArguments, path: Path, context: CallContext
    ) -> str:
        # Loaded late, because most sessions never use the index.
        from pilothouse.core.code_graph.indexer import GraphIndexer
        from pilothouse.core.code_graph.views import Views

        files = context.files
        policy = context.guard.policy
        tokens = min(arguments.tokens, int(context.output_limit / BYTES_PER_TOKEN))

        def may_read(file: Path) -> bool:
            return file == path or policy.judge_read(file.resolve(), file).effect == "allow"

        def query(index: "GraphIndex") -> str | ToolError:
            views = Views(index, files.root, path, may_read, files.display_path)
            of_symbol = {"source": views.source, "callers": views.callers, "callees": views.callees}
            try:
                if arguments.action == "map":
                    return views.map(tokens)
                return of_symbol[arguments.action](as_dotted_name(arguments.symbol.strip()))
            except ToolError as error:
                return error  # Returned, since it needs the caveat too.

        if files.root not in self._indexers:
            self._indexers[files.root] = GraphIndexer(self._graphs_folder, files.root)
        answer, complete = await self._indexers[files.root].run_query(context.shell, query)
        caveat = "" if complete else "\n[The index is still being built, so this may miss some.]"
        if isinstance(answer, ToolError):
            raise ToolError(f"{answer}{caveat}")
        return context.journal.redactor.redact(answer) + caveat


async def _outline_of(path: Path, output_limit: int) -> str:
    parsed = await asyncio.to_thread(parse_file, path)
    if parsed is None:
        raise ToolError(
            "An outline needs the path of a Python, JavaScript, TypeScript, Go or Rust "
            f"file of up to {MAX_PARSED_BYTES >> 20} MB. For a folder use map."
        )
    return outline(parsed.symbols, output_limit) or "The file defines nothing."
