"""The tool that creates a file, or replaces the whole of one."""

from typing import Final

from pilothouse.core.base.encoding import split_lines, with_line_endings_of
from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import counted
from pilothouse.core.protocol.entries import LineRanges
from pilothouse.core.system.paging import MAX_LINE_LENGTH
from pilothouse.core.tools.base import Arguments, CallContext, ProposedChange, Tool
from pilothouse.core.tools.file_change import FileTarget, PreparedFile
from pilothouse.core.workspace.permissions import ChangeFile

_MOST_RANGES_NAMED: Final = 8
_OR_EDIT: Final = "or change only a part with edit."


class WriteArguments(Arguments):
    """A file and all of its contents."""

    path: str
    content: str


class Write(Tool[WriteArguments]):
    """Replaces only a file that the model knows whole, and keeps its encoding and line ends."""

    name = "write"
    effect = "change"
    arguments = WriteArguments

    def permission(self, arguments: WriteArguments, context: CallContext) -> ChangeFile:
        return ChangeFile(arguments.path, must_exist=False)

    async def run(self, arguments: WriteArguments, context: CallContext) -> ProposedChange:
        target = await FileTarget.load(context, must_exist=False)
        prepared = await prepare_whole(target, arguments.content)
        return prepared.propose()


async def prepare_whole(target: FileTarget, content: str) -> PreparedFile:
    """Raises `ToolError` if `content` would replace text that the model has not seen."""
    text = target.with_secrets(content)
    if target.before:
        if target.before.encoding.mark:
            text = text.removeprefix("\ufeff")  # The encoding adds it.
        text = with_line_endings_of(target.text_before, text)
    has_text_to_lose = bool(target.text_before.strip()) and text != target.text_before
    if has_text_to_lose and (reason := _why_not_known(target)):
        raise ToolError(f"Not written: {reason}")
    verb = "Replaced" if target.before else "Created"
    lines = counted(len(split_lines(text)), "line")
    return await target.prepare(text, f"{verb} {target.name} ({lines}).", is_whole=True)


def _why_not_known(target: FileTarget) -> str | None:
    """Says what the model lacks of the file as it is now, and how to get it."""
    name = target.name
    path = str(target.path)
    seen = target.context.journal.state.seen
    if target.is_stale:
        return f"{name} has changed since you read it. Read it again first, {_OR_EDIT}"
    if seen.unseen_lines(path) == ():
        return None
    unseen = seen.unseen_lines(path, count_fresh=True)
    if unseen == ():
        return (
            f"you wrote this before you had seen the result of reading {name}. "
            "Check it against that result, then write again."
        )
    lines = split_lines(target.context.journal.redactor.redact(target.text_before))
    if unseen is None:
        return (
            f"{name} exists, and its text ({counted(len(lines), 'line')}) is not in this "
            f"conversation, so it would be lost unseen. Read all of it first, {_OR_EDIT}"
        )
    lacking = f"you have not seen all of {name}. Unread lines: {_listed(unseen)}."
    for first, last in unseen:
        if any(len(line) > MAX_LINE_LENGTH for line in lines[first - 1 : last]):
            return f"{lacking} Some are too long for read to show, so change the file with edit."
    return f"{lacking} Read them first, from offset {unseen[0][0]}, {_OR_EDIT}"


def _listed(ranges: LineRanges) -> str:
    names = [str(first) if first == last else f"{first}-{last}" for first, last in ranges]
    if len(names) > _MOST_RANGES_NAMED:
        names[_MOST_RANGES_NAMED:] = ["and more"]
    return ", ".join(names)
