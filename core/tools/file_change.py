"""What `write` and `edit` share: the verdict, the secrets, the save and the syntax."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from pilothouse.core.base.atomic import replace_file
from pilothouse.core.base.encoding import Encoding
from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.redaction import PLACEHOLDER
from pilothouse.core.safety.policy import Verdict
from pilothouse.core.system.diffs import describe_change
from pilothouse.core.system.files import TextFile, digest_of
from pilothouse.core.system.syntax import new_syntax_error
from pilothouse.core.tools.base import CallContext, ToolOutput


@dataclass(frozen=True)
class FileTarget:
    context: CallContext
    path: Path
    name: str
    old: TextFile | None
    verdict: Verdict

    @classmethod
    async def open(cls, context: CallContext, given: str, *, must_exist: bool) -> "FileTarget":
        files, verdict = context.files, context.guard.on_write(given)
        name = files.shown(path := files.resolve(given))
        if verdict.effect == "deny":
            await context.guard.enforce(context.asking, name, verdict)
        if exists := must_exist or path.exists():
            # A diff, or the lines nearest to a failed match, would show what is in it.
            await context.guard.permit_read(context.asking, given)
        return cls(context, path, name, files.load(path) if exists else None, verdict)

    @property
    def stale(self) -> bool:
        seen = self.context.journal.state.seen.get(str(self.path))
        return self.old is not None and seen not in (None, self.old.digest)

    def with_secrets(self, text: str) -> str:
        source = self.old.text if self.old else ""
        text = self.context.journal.redactor.restore(text, source)
        if stray := next(
            (found for found in PLACEHOLDER.findall(text) if found not in source), None
        ):
            raise ToolError(
                f"{stray} stands for a secret that is not in {self.name}, so it cannot be written "
                "there. Refer to a variable, or leave the value for the person to fill in."
            )
        return text

    async def save(self, text: str, said: str) -> ToolOutput:
        context, old, redact = self.context, self.old, self.context.journal.redactor.redact
        data, before = (old.encoding if old else Encoding()).encode(text), old.text if old else ""
        change = await asyncio.to_thread(describe_change, self.name, redact(before), redact(text))
        error = await asyncio.to_thread(
            new_syntax_error, self.name, old.text if old else None, text
        )
        await context.guard.enforce(context.asking, self.name, self.verdict, diff=change.diff)
        now = context.files.load(self.path) if self.path.exists() else None
        if now != old or context.files.resolve(str(self.path)) != self.path:
            raise ToolError(f"{self.name} changed while this call waited. Read it again first.")
        context.workspace.recorder.write(self.path, lambda: replace_file(self.path, data))
        if self.stale:
            said += " The file had changed since you read it."
        if error:
            said += f" It now has a syntax error: {error}."
        return ToolOutput(
            said, change, seen={} if self.stale else {str(self.path): digest_of(data)}
        )
