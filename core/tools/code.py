import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from pilothouse.core.base.errors import ToolError
from pilothouse.core.code_graph.symbols import LARGEST, outline, parse_file
from pilothouse.core.messages.tokens import BYTES_PER_TOKEN
from pilothouse.core.tools.base import Arguments, CallContext, Tool, ToolOutput

if TYPE_CHECKING:
    from pilothouse.core.code_graph.index import GraphIndex
    from pilothouse.core.code_graph.indexer import GraphIndexer


class CodeArguments(Arguments):
    action: Literal["outline", "source", "callers", "callees", "map"]
    path: str = ""
    symbol: str = Field("", description="name or Class.name")
    tokens: int = Field(1500, ge=50, description="Size of a map")


class Code(Tool[CodeArguments]):
    name, effect, arguments = "code", "none", CodeArguments

    def __init__(self, folder: Path) -> None:
        self._folder, self._keepers = folder, dict[Path, "GraphIndexer"]()

    async def close(self) -> None:
        for keeper in self._keepers.values():
            await keeper.close()

    async def run(self, arguments: CodeArguments, context: CallContext) -> ToolOutput:
        files, action, room = context.files, arguments.action, context.shell.output_limit
        files.require(
            path := await context.guard.permit_read(
                context.asking, arguments.path or str(files.root)
            )
        )
        if action == "outline":
            if (parsed := await asyncio.to_thread(parse_file, path)) is None:
                raise ToolError(
                    "An outline needs the path of a Python, JavaScript, TypeScript, Go or Rust "
                    f"file of up to {LARGEST >> 20} MB. For a folder use map."
                )
            return ToolOutput(outline(parsed.symbols, room) or "The file defines nothing.")
        if action != "map" and not arguments.symbol.strip():
            raise ToolError(f"{action} needs a symbol.")
        if not path.is_relative_to(files.root):
            raise ToolError("Only the workspace is indexed. Use outline and read.")
        return ToolOutput(context.bounded(await self._from_the_index(arguments, path, context)))

    async def _from_the_index(
        self, arguments: CodeArguments, path: Path, context: CallContext
    ) -> str:
        from pilothouse.core.code_graph.indexer import GraphIndexer
        from pilothouse.core.code_graph.views import Views

        files, policy = context.files, context.guard.policy
        tokens = min(arguments.tokens, int(context.shell.output_limit / BYTES_PER_TOKEN))

        def may_read(file: Path) -> bool:
            return file == path or policy.on_read(file.resolve(), file).effect == "allow"

        def answer(index: "GraphIndex") -> str | ToolError:
            views, action = Views(index, files.root, path, may_read, files.shown), arguments.action
            try:
                return (
                    views.map(tokens)
                    if action == "map"
                    else str(getattr(views, action)(arguments.symbol.strip()))
                )
            except ToolError as error:
                return error

        keeper = self._keepers.setdefault(files.root, GraphIndexer(self._folder, files.root))
        said, complete = await keeper.consult(context.shell, answer)
        caveat = "" if complete else "\n[The index is still being built, so this may miss some.]"
        if isinstance(said, ToolError):
            raise ToolError(f"{said}{caveat}")
        return context.journal.redactor.redact(said) + caveat
