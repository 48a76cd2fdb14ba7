"""The tool that replaces some text in a file."""

import asyncio
from typing import Self

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import counted
from pilothouse.core.system.edit_match import replace
from pilothouse.core.tools.base import Arguments, CallContext, ProposedChange, Tool
from pilothouse.core.tools.file_change import FileTarget
from pilothouse.core.workspace.permissions import ChangeFile


class Replacement(Arguments):
    """The text to find, and what to put in its place."""

    old: str
    new: str
    all: bool = False
    count: SkipJsonSchema[int | None] = Field(default=None, ge=1)
    """How many places must match. Gemini CLI has this, so it works but is not offered."""


class EditArguments(Arguments):
    """A file, and either one replacement or a list of them."""

    path: str
    old: str | None = None
    new: str | None = None
    all: bool = False
    count: SkipJsonSchema[int | None] = Field(default=None, ge=1)
    edits: list[Replacement] = []

    @model_validator(mode="after")
    def _require_one_form(self) -> Self:
        if self.edits and (self.old or self.new):
            raise ValueError("give `old` and `new`, or `edits`, but not both")
        if self.edits and (self.all or self.count):
            raise ValueError("set `all` inside each of the `edits` that it is meant for")
        if not self.edits and (self.old is None or self.new is None):
            raise ValueError("give both `old` and `new`, or else `edits`")
        return self

    @property
    def replacements(self) -> list[Replacement]:
        if self.edits:
            return self.edits
        return [Replacement(old=self.old or "", new=self.new or "", all=self.all, count=self.count)]

    @property
    def creates_file(self) -> bool:
        """Other agents' tools take an empty `old` to mean that."""
        return not self.replacements[0].old


class Edit(Tool[EditArguments]):
    """Changes no byte outside the text that it matched. Of a list, all are made or none."""

    name = "edit"
    effect = "change"
    arguments = EditArguments

    def permission(self, arguments: EditArguments, context: CallContext) -> ChangeFile:
        return ChangeFile(arguments.path, must_exist=not arguments.creates_file)

    async def run(self, arguments: EditArguments, context: CallContext) -> ProposedChange:
        if all(one.old == one.new for one in arguments.replacements):
            raise ToolError("`old` and `new` are the same, so there is nothing to change.")
        target = await FileTarget.load(context, must_exist=not arguments.creates_file)
        text, count = await asyncio.to_thread(_replace_each, target, arguments.replacements)
        summary = f"Edited {target.name} in {counted(count, 'place')}."
        if not target.before:
            summary = f"Created {target.name}."
        prepared = await target.prepare(text, summary, is_whole=arguments.creates_file)
        return prepared.propose()


def _replace_each(target: FileTarget, replacements: list[Replacement]) -> tuple[str, int]:
    """Each works on the result of those before it. Returns the text and the number of places."""
    text = target.text_before
    total = 0
    for number, replacement in enumerate(replacements, 1):
        try:
            text, count = _replace_one(target, text, replacement)
        except ToolError as error:
            if len(replacements) == 1:
                raise
            order = " It applies to the text as the edits before it leave it." if total else ""
            raise ToolError(
                f"Edit {number} of {len(replacements)} failed, so none was made.{order} {error}"
            ) from None
        total += count
    return text, total


def _replace_one(target: FileTarget, text: str, replacement: Replacement) -> tuple[str, int]:
    old = target.with_secrets(replacement.old)
    new = target.with_secrets(replacement.new)
    if not old:
        if text:
            raise ToolError(f"`old` is empty, but {target.name} is not. Give the text to replace.")
        return new, 1
    expected = replacement.count
    text, count = replace(text, old, new, everywhere=replacement.all or (expected or 1) > 1)
    if expected and not replacement.all and count != expected:
        raise ToolError(f"`old` matches {counted(count, 'place')}, and you expected {expected}.")
    return text, count
