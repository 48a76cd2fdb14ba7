"""The tool that searches files' contents."""

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import one_line
from pilothouse.core.system.search import matching_lines
from pilothouse.core.tools.base import Arguments, CallContext, Tool, ToolOutput
from pilothouse.core.workspace.permissions import ReadPath


class PatternArguments(Arguments):
    """What to look for, and where."""

    pattern: str
    path: str = "."


class Grep(Tool[PatternArguments]):
    """Shows matching lines, but none from a file that `read` would have to ask about."""

    name = "grep"
    effect = "none"
    arguments = PatternArguments

    def permission(self, arguments: PatternArguments, context: CallContext) -> ReadPath:
        return ReadPath(arguments.path)

    async def run(self, arguments: PatternArguments, context: CallContext) -> ToolOutput:
        files = context.files
        path = context.granted_path
        files.require(path)
        if not (path.is_file() or path.is_dir()):
            raise ToolError(f"{files.display_path(path)} is neither a file nor a folder.")
        policy = context.guard.policy
        withheld: list[str] = []

        def may_show(name: str) -> bool:
            file = files.absolute(name)
            if file == path or policy.judge_read(file, file).effect == "allow":
                return True
            withheld.append(name)
            return False

        lines = await matching_lines(
            context.shell, arguments.pattern, files.display_path(path), may_show
        )
        if withheld:
            names = one_line(", ".join(withheld), 300)
            lines += f"\n[Matches are left out of files that need approval to read: {names}]"
        return ToolOutput(lines.strip("\n") or "No matches.")
