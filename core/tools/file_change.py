"""What the file-changing tools share: secrets, elisions, the diff, the syntax check, the save."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from pilothouse.core.base.encoding import Encoding, split_lines
from pilothouse.core.base.errors import ToolError
from pilothouse.core.protocol.entries import Sighting
from pilothouse.core.system.diffs import describe_change
from pilothouse.core.system.elisions import find_elision
from pilothouse.core.system.files import TextFile, digest_of
from pilothouse.core.system.notebooks import Document
from pilothouse.core.system.paging import unseen_after_change
from pilothouse.core.system.syntax import new_syntax_error
from pilothouse.core.tools.base import CallContext, ProposedChange, ToolOutput
from pilothouse.core.undo.recorder import FileWrite
from pilothouse.core.undo.transaction import TransactionFailed


@dataclass(frozen=True)
class FileTarget:
    """The file that a call is about to change, as it was when the call began."""

    context: CallContext
    path: Path
    before: TextFile | None
    """None if the file does not exist yet."""

    @classmethod
    async def load(cls, context: CallContext, *, must_exist: bool) -> "FileTarget":
        path = context.granted_path
        if must_exist or path.exists():
            return cls(context, path, await asyncio.to_thread(context.files.load, path))
        return cls(context, path, None)

    @property
    def name(self) -> str:
        return self.context.files.display_path(self.path)

    @cached_property
    def _document(self) -> Document:
        return Document(self.path, self.before.text if self.before else "")

    @property
    def text_before(self) -> str:
        """The text as `read` shows it, which for a notebook is not what the file holds."""
        return self._document.shown

    @property
    def is_stale(self) -> bool:
        """Whether the file has changed since the model saw it."""
        seen = self.context.journal.state.seen.digest_of(str(self.path))
        return self.before is not None and seen not in (None, self.before.digest)

    def with_secrets(self, text: str) -> str:
        """Puts back the file's own secrets, which the model knows only by their placeholders."""
        return self.context.journal.redactor.restore(text, self.text_before)

    async def prepare(self, text: str, summary: str, *, is_whole: bool) -> "PreparedFile":
        """`text` is the file's new contents, and `summary` the start of the call's result.

        `is_whole` says that the model wrote all of the text.
        """
        await asyncio.to_thread(self._refuse_stand_ins, text)
        revision = await asyncio.to_thread(self._document.revised, text)
        summary += revision.remark
        encoding = self.before.encoding if self.before else Encoding()
        data = encoding.encode_change(self._document.stored, revision.stored)
        redact = self.context.journal.redactor.redact
        change = await asyncio.to_thread(
            describe_change, self.name, *map(redact, revision.compared)
        )
        old_text = self.before.text if self.before else None
        syntax_error = await asyncio.to_thread(new_syntax_error, self.name, old_text, text)
        if self.is_stale:
            summary += " The file had changed since you read it."
        if syntax_error:
            summary += f" It now has a syntax error: {syntax_error}."
        result = ToolOutput(summary, change)
        if is_whole or not self.is_stale:
            sighting = self._sighting(revision.shown, is_whole=is_whole)
            sightings = {str(self.path): sighting} if sighting else {}
            result = replace(result, seen={str(self.path): digest_of(data)}, sightings=sightings)
        return PreparedFile(self, FileWrite(self.path, data), result)

    def _refuse_stand_ins(self, text: str) -> None:
        """Raises `ToolError` if words of the model's own take the place of the file's text."""
        if self.context.journal.redactor.loses_secret(self.text_before, text):
            raise ToolError(
                f"Not written: a secret in {self.name} would be replaced by a placeholder. Copy "
                "its placeholder exactly as read shows it, or leave that line out of an edit."
            )
        if self.before and (elision := find_elision(self.text_before, text)):
            raise ToolError(
                f"Not written: `{elision}` would be saved in place of lines of {self.name}, and "
                "they would be lost. Give all of the text, or change only the lines that differ "
                "with edit. If you do mean to delete them, leave that remark out."
            )

    def _sighting(self, text: str, *, is_whole: bool) -> Sighting | None:
        """Returns what the model will know of the file once it holds `text`."""
        if is_whole:
            return Sighting(how="written" if self.before else "created")
        journal = self.context.journal
        unseen = journal.state.seen.unseen_lines(str(self.path), count_fresh=True)
        if unseen is None:
            return None
        if unseen:
            # The model's line numbers are those of the redacted text.
            old_lines = split_lines(journal.redactor.redact(self.text_before))
            new_lines = split_lines(journal.redactor.redact(text))
            unseen = unseen_after_change(unseen, old_lines, new_lines)
        return Sighting(how="edited", unseen=unseen)

    def require_unchanged(self) -> None:
        files = self.context.files
        now = files.load(self.path) if self.path.exists() else None
        has_become_a_link = files.resolve(str(self.path)) != self.path
        if now != self.before or has_become_a_link:
            raise ToolError(f"{self.name} changed while this call waited. Read it again first.")


@dataclass(frozen=True)
class PreparedFile:
    """A change to one file that has passed its checks, and what the model will be told of it."""

    target: FileTarget
    write: FileWrite
    result: ToolOutput

    @property
    def diff(self) -> str:
        return self.result.change.diff if self.result.change else ""

    def propose(self) -> ProposedChange:
        return ProposedChange({self.write.path: self.diff}, partial(save_files, [self]))


def save_files(prepared: Sequence[PreparedFile]) -> ToolOutput:
    """Saves all of them or none, and returns their results as one."""
    for one in prepared:
        one.target.require_unchanged()
    recorder = prepared[0].target.context.workspace.recorder
    try:
        recorder.write_files([one.write for one in prepared])
    except TransactionFailed as failure:
        raise ToolError(str(failure)) from None
    results = [one.result for one in prepared]
    return replace(
        results[0],
        output="\n".join(result.output for result in results if result.output),
        more_changes=tuple(result.change for result in results[1:] if result.change),
        seen={path: digest for result in results for path, digest in result.seen.items()},
        sightings={path: one for result in results for path, one in result.sightings.items()},
    )
