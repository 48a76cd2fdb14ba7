"""What `write` and `edit` share: secrets, the diff, the syntax check and the save."""

import asyncio
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pilothouse.core.base.encoding import Encoding
from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.redaction import PLACEHOLDER
from pilothouse.core.protocol.entries import FileChange
from pilothouse.core.system.diffs import describe_change
from pilothouse.core.system.files import TextFile, digest_of
from pilothouse.core.system.syntax import new_syntax_error
from pilothouse.core.tools.base import CallContext, ProposedChange, ToolOutput
from pilothouse.core.undo.transaction import TransactionFailed


@dataclass(frozen=True)
class FileTarget:
    """The file that a call is about to change, as it was when the call began."""

    context: CallContext
    path: Path
    before: TextFile | None
    """None if the file does not exist yet."""

    @classmethod
    def load(cls, context: CallContext, *, must_exist: bool) -> "FileTarget":
        path = context.granted_path
        before = context.files.load(path) if must_exist or path.exists() else None
        return cls(context, path, before)

    @property
    def name(self) -> str:
        return self.context.files.display_path(self.path)

    @property
    def text_before(self) -> str:
        return self.before.text if self.before else ""

    @property
    def is_stale(self) -> bool:
        """Whether the file has changed since the model saw it."""
        seen = self.context.journal.state.seen.get(str(self.path))
        return self.before is not None and seen not in (None, self.before.digest)

    def with_secrets(self, text: str) -> str:
        """Puts back the file's own secrets, which the model knows only by their placeholders."""
        text = self.context.journal.redactor.restore(text, self.text_before)
        for placeholder in PLACEHOLDER.findall(text):
            if placeholder not in self.text_before:
                raise ToolError(
                    f"{placeholder} stands for a secret that is not in {self.name}, so it cannot "
                    "be written there. Refer to a variable, or leave the value for the person to "
                    "fill in."
                )
        return text

    async def propose(self, text: str, summary: str) -> ProposedChange:
        """`text` is the file's new contents, and `summary` the start of the call's result."""
        encoding = self.before.encoding if self.before else Encoding()
        data = encoding.encode(text)
        redact = self.context.journal.redactor.redact
        change = await asyncio.to_thread(
            describe_change, self.name, redact(self.text_before), redact(text)
        )
        old_text = self.before.text if self.before else None
        syntax_error = await asyncio.to_thread(new_syntax_error, self.name, old_text, text)
        if self.is_stale:
            summary += " The file had changed since you read it."
        if syntax_error:
            summary += f" It now has a syntax error: {syntax_error}."
        return ProposedChange(change.diff, partial(self._save, data, change, summary))

    def _save(self, data: bytes, change: FileChange, summary: str) -> ToolOutput:
        files = self.context.files
        now = files.load(self.path) if self.path.exists() else None
        has_become_a_link = files.resolve(str(self.path)) != self.path
        if now != self.before or has_become_a_link:
            raise ToolError(f"{self.name} changed while this call waited. Read it again first.")
        try:
            self.context.workspace.recorder.write(self.path, data)
        except TransactionFailed as failure:
            raise ToolError(str(failure)) from None
        seen = {} if self.is_stale else {str(self.path): digest_of(data)}
        return ToolOutput(summary, change, seen=seen)
