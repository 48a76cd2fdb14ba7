"""The tool that changes several files by one patch, in the format that GPT models know.

- It is offered only to models that were trained on it, but any model may call it.
- Hooks and the check for marks see one `write` or `edit` for each file, so whatever guards those
  tools guards this one too.
- The sections are played through in memory, each on the result of those before it. What counts
  for a file is where it ends up, so deleting it and adding it again is a `write`, with that rule.
- Nothing is saved until every file has passed, and then all are saved in one transaction.
"""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Final, assert_never

from pilothouse.core.base.errors import ToolError
from pilothouse.core.protocol.entries import FileChange
from pilothouse.core.protocol.patches import (
    AddFile,
    DeleteFile,
    PatchHunk,
    Section,
    UpdateFile,
    parse_patch,
)
from pilothouse.core.system.diffs import describe_change
from pilothouse.core.system.hunks import apply_hunks
from pilothouse.core.tools.base import (
    Arguments,
    CallContext,
    CallPart,
    ProposedChange,
    Tool,
    ToolOutput,
)
from pilothouse.core.tools.edit import Edit, EditArguments, Replacement
from pilothouse.core.tools.file_change import FileTarget, PreparedFile, save_files
from pilothouse.core.tools.write import Write, WriteArguments, prepare_whole
from pilothouse.core.undo.recorder import FileWrite
from pilothouse.core.workspace.permissions import ChangeFile, ChangeFiles

_TRAINED_MODELS: Final = r"(?<![a-z])(gpt-?(4\.1|[5-9]|oss)|codex)"


class PatchArguments(Arguments):
    """A whole patch, under the name that Codex gives it."""

    input: str


class ApplyPatch(Tool[PatchArguments]):
    """Adds, changes, moves and deletes files: all of them, or none."""

    name = "apply_patch"
    effect = "change"
    arguments = PatchArguments

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, Edit.name, Write.name)

    def is_offered_to(self, model_name: str) -> bool:
        return re.search(_TRAINED_MODELS, model_name.partition("/")[2].lower()) is not None

    def parts_of(self, arguments: PatchArguments) -> list[CallPart]:
        return [part for section in parse_patch(arguments.input) for part in _parts_of(section)]

    def permission(self, arguments: PatchArguments, context: CallContext) -> ChangeFiles:
        names = dict.fromkeys(_names_in(parse_patch(arguments.input)))
        return ChangeFiles(tuple(ChangeFile(name, must_exist=False) for name in names))

    async def run(self, arguments: PatchArguments, context: CallContext) -> ProposedChange:
        try:
            draft = await _Draft.load(context)
            for section in parse_patch(arguments.input):
                await asyncio.to_thread(draft.apply, section)
            prepared = await draft.prepare()
        except ToolError as error:
            raise ToolError(f"No file was changed. {error}") from None
        diffs = {one.write.path: one.diff for one in prepared}
        return ProposedChange(diffs, partial(save_files, prepared))


def _names_in(sections: list[Section]) -> Iterator[str]:
    for section in sections:
        yield section.path
        if isinstance(section, UpdateFile) and section.move_to:
            yield section.move_to


def _parts_of(section: Section) -> Iterator[CallPart]:
    match section:
        case AddFile(path, text):
            yield CallPart(Write(), WriteArguments(path=path, content=text))
        case DeleteFile(path):
            yield CallPart(Write(), WriteArguments(path=path, content=""), removes_file=True)
        case UpdateFile(path, hunks, move_to):
            yield CallPart(Edit(), _as_edit(path, hunks), removes_file=bool(move_to))
            if move_to:
                yield CallPart(Edit(), _as_edit(move_to, ()))
        case _:
            assert_never(section)


def _as_edit(path: str, hunks: tuple[PatchHunk, ...]) -> EditArguments:
    edits = [
        Replacement(old="\n".join(hunk.old_lines), new="\n".join(hunk.new_lines)) for hunk in hunks
    ]
    if len(edits) > 1:
        return EditArguments(path=path, edits=edits)
    only = edits[0] if edits else Replacement(old="", new="")
    return EditArguments(path=path, old=only.old, new=only.new)


@dataclass(frozen=True)
class _Contents:
    """What a path holds after some of the sections."""

    text: str
    origin: FileTarget | None
    """The file that the text comes from. None if the patch gave all of it."""


class _Draft:
    """The granted files, as the sections so far leave them."""

    def __init__(self, context: CallContext, targets: list[FileTarget]) -> None:
        self._files = context.files
        self._targets = {target.path: target for target in targets}
        self._contents = {
            target.path: _Contents(target.text_before, target)
            for target in targets
            if target.before
        }

    @classmethod
    async def load(cls, context: CallContext) -> "_Draft":
        contexts = [replace(context, grant=grant) for grant in context.grant.parts]
        return cls(context, [await FileTarget.load(one, must_exist=False) for one in contexts])

    def apply(self, section: Section) -> None:
        target = self._target(section.path)
        match section:
            case AddFile():
                self._contents[target.path] = _Contents(section.text, origin=None)
            case DeleteFile():
                self._remove(section.path)
            case UpdateFile():
                self._update(target, section.hunks)
                if section.move_to:
                    self._move(section.path, self._target(section.move_to))
            case _:
                assert_never(section)

    async def prepare(self) -> list[PreparedFile]:
        """Returns the files that end up changed."""
        prepared = []
        for target in self._targets.values():
            contents = self._contents.get(target.path)
            if contents is None:
                if target.before:
                    prepared.append(await asyncio.to_thread(self._prepare_removal, target))
            elif contents.origin is None:
                prepared.append(await prepare_whole(target, contents.text))
            elif contents.origin is not target:
                arrival = await _prepare_arrival(target, contents.origin, contents.text)
                if target.before:
                    removal = await asyncio.to_thread(self._prepare_removal, target)
                    arrival = _after_removal(removal, arrival)
                prepared.append(arrival)
            elif contents.text != target.text_before:
                summary = f"Edited {target.name}."
                prepared.append(await target.prepare(contents.text, summary, is_whole=False))
        if not prepared:
            raise ToolError("The patch leaves every file as it is.")
        return prepared

    def _target(self, name: str) -> FileTarget:
        if target := self._targets.get(self._files.resolve(name)):
            return target
        raise ToolError(f"{name} changed while this call waited. Read it again first.")

    def _existing(self, target: FileTarget) -> _Contents:
        if target.path not in self._contents:
            self._files.require(target.path)
            raise ToolError(f"{target.name} is removed earlier in the patch.")
        return self._contents[target.path]

    def _update(self, target: FileTarget, hunks: tuple[PatchHunk, ...]) -> None:
        contents = self._existing(target)
        hunks = tuple(_with_secrets(hunk, contents.origin or target) for hunk in hunks)
        try:
            text = apply_hunks(contents.text, hunks)
        except ToolError as error:
            raise ToolError(f"In {target.name}: {error}") from None
        self._contents[target.path] = replace(contents, text=text)

    def _remove(self, name: str) -> _Contents:
        if self._files.absolute(name).is_symlink():
            # The granted path is that of the file behind the link.
            raise ToolError(f"{name} is a link. Remove or move it with bash.")
        target = self._target(name)
        self._existing(target)
        return self._contents.pop(target.path)

    def _move(self, name: str, destination: FileTarget) -> None:
        if destination is self._target(name):
            return
        if destination.path in self._contents:
            raise ToolError(f"{destination.name} exists. Delete it first, or choose another name.")
        self._contents[destination.path] = self._remove(name)

    def _prepare_removal(self, target: FileTarget) -> PreparedFile:
        moved_to = [path for path, one in self._contents.items() if one.origin is target]
        if moved_to:
            summary = ""  # The file's arrival tells the model.
            change = FileChange(path=target.name, diff="", added=0, removed=0)
            change = _with_remark(change, f"Moved to {self._targets[moved_to[0]].name}.")
        elif target.is_stale:
            raise ToolError(f"{target.name} has changed since you read it. Read it again first.")
        else:
            summary = f"Deleted {target.name}."
            text = target.context.journal.redactor.redact(target.text_before)
            change = _with_remark(describe_change(target.name, text, ""), "Deleted.")
        return PreparedFile(target, FileWrite(target.path, None), ToolOutput(summary, change))


async def _prepare_arrival(target: FileTarget, origin: FileTarget, text: str) -> PreparedFile:
    """A file that moves is checked as an edit of its old self, whose encoding and mode it keeps."""
    summary = f"Moved {origin.name} to {target.name}."
    edited = await origin.prepare(text, summary, is_whole=False)
    assert edited.result.change is not None
    change = edited.result.change.model_copy(update={"path": target.name})
    result = ToolOutput(edited.result.output, _with_remark(change, f"Moved from {origin.name}."))
    return PreparedFile(target, FileWrite(target.path, edited.write.data, origin.path), result)


def _after_removal(removal: PreparedFile, arrival: PreparedFile) -> PreparedFile:
    """Where a moved file takes another's place, the diff must show what is lost too."""
    lost = removal.result.change
    gained = arrival.result.change
    assert lost is not None and gained is not None
    both = {"diff": f"{lost.diff}\n{gained.diff}", "removed": lost.removed + gained.removed}
    output = f"{removal.result.output} {arrival.result.output}".lstrip()
    return replace(arrival, result=ToolOutput(output, gained.model_copy(update=both)))


def _with_remark(change: FileChange, remark: str) -> FileChange:
    return change.model_copy(update={"diff": f"\\ {remark}\n{change.diff}".removesuffix("\n")})


def _with_secrets(hunk: PatchHunk, target: FileTarget) -> PatchHunk:
    """One placeholder can stand for several lines, as that of a private key does."""
    rows = (
        row[0] + line.removesuffix("\r")
        for row in hunk.rows
        for line in target.with_secrets(row[1:]).split("\n")
    )
    return replace(hunk, rows=tuple(rows))
