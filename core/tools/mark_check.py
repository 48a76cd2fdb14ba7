"""Keeps our own marks, such as a secret's placeholder, out of the person's files.

Every call passes `refuse_marks` before it runs. Nobody can tell what a command or an outside tool
does with its arguments, so a call that can change anything may hold no mark of `base/marks.py`.

These are let through:

- A call that only reads, and an argument that is only looked for or only said.
- The placeholder of a secret in the very file that `write` or `edit` changes. They put it back.
- Text that only looks like a mark: the person typed it, or it really is in a file that the call
  names or that the model has read. The placeholder of a secret that we know is never such text.

Two things are marks only beside a file that gives them a meaning: U+FFFD, where the file has bytes
that could not be shown, and a shortened placeholder, where it has a secret.
"""

import asyncio
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, Final

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.marks import Mark, marks_in
from pilothouse.core.base.redaction import LOOSE_PLACEHOLDER
from pilothouse.core.base.text import clean
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.system.files import Files, TextFile
from pilothouse.core.tools.base import AnyTool, Arguments, CallContext

_REPLACEMENT_CHARACTER: Final = "\ufffd"
_MOST_NAMES_TRIED: Final = 2000
_POSSIBLE_PATH: Final = r"[\w./~@+-]+"


async def refuse_marks(tool: AnyTool, arguments: Arguments, context: CallContext) -> None:
    """Raises `ToolError` if the call could save one of our marks in a file."""
    traits = tool.traits
    if traits.only_talks or tool.effect_of(arguments) == "none":
        return
    given = arguments.model_dump(mode="json", exclude_unset=True)
    if traits.runs_command and analyse(given["command"]).reads_only:
        return
    texts = list(_strings(given, skipped_keys=traits.unsaved_arguments))
    text = "\n".join(texts)
    if marks_in(text) or _REPLACEMENT_CHARACTER in text or re.search(LOOSE_PLACEHOLDER, text):
        target = given["path"] if traits.writes_file else None
        await asyncio.to_thread(_check, texts, target, context)


def _check(texts: list[str], target: str | None, context: CallContext) -> None:
    """`target` is the file that the call changes, if it is one of our file tools."""
    redactor = context.journal.redactor
    text = "\n".join(texts)
    names = [target] if target else _possible_paths(texts)
    named = dict(_load(names, context.files))
    for name, file in named.items():
        if _REPLACEMENT_CHARACTER in text and _was_shown_with_gaps(file, by_command=not target):
            raise ToolError(
                f"Not run: {_REPLACEMENT_CHARACTER} stands for bytes of {name} that could not be "
                "shown, and would be saved over them. Look at the file with read, and change it "
                "with edit, leaving those places out."
            )
        if target:
            text = redactor.restore(text, file.text)
    for mark in marks_in(text):
        if not _is_plain_text(mark, named.values(), context):
            raise ToolError(_refusal(mark, target))
    if target:
        return  # The file tools see for themselves whether a secret is lost.
    for lookalike in re.findall(LOOSE_PLACEHOLDER, text):
        if any(redactor.spans(file.text) and lookalike not in file.text for file in named.values()):
            raise ToolError(_refusal(Mark(lookalike.strip("[]"), "secret"), target))


def _is_plain_text(mark: Mark, named: Collection[TextFile], context: CallContext) -> bool:
    """Whether a mark's characters come from a file or from the person, and not from us."""
    own_seen = context.journal.state.seen
    session_seen = context.session_journal.state.seen
    paths_read = {**session_seen.digests, **own_seen.digests}
    files_read = (file for _, file in _load(paths_read, context.files))
    is_found = mark.text in session_seen.typed_marks
    redactor = context.journal.redactor
    for file in chain(named, files_read):
        is_found = is_found or mark.text in file.text
        # After a resume, this is how the redactor meets the secrets of earlier turns again.
        redactor.redact(file.text)
    return is_found and not redactor.has_issued(f"[{mark.text}]")


def _was_shown_with_gaps(file: TextFile, *, by_command: bool) -> bool:
    """A command's output is taken for UTF-8, whatever the file's encoding is."""
    if _REPLACEMENT_CHARACTER in file.text:
        return False
    if by_command and file.encoding.name != "utf-8":
        return True
    return _REPLACEMENT_CHARACTER in clean(file.text)


def _refusal(mark: Mark, target: str | None) -> str:
    if mark.kind == "cut":
        return (
            f"Not run: `{mark.text}` is from a mark that Pilothouse put where it left text out, "
            "and would be saved in place of that text. Read what was left out, or change only "
            "the lines that you mean to with edit. If a file really holds these words, read it."
        )
    if target:
        return (
            f"[{mark.text}] stands for a secret that is not in {target}, so it cannot be written "
            "there. Refer to a variable, or leave the value for the person to fill in."
        )
    return (
        f"Not run: [{mark.text}] only stands for a secret, and would be saved or sent in place of "
        "it. Change the secret's file with edit or write, which put it back. Elsewhere, refer to "
        "a variable, or leave the value for the person to fill in."
    )


def _strings(value: Any, skipped_keys: Collection[str]) -> Iterator[str]:
    """Yields every string in a JSON value, keys included."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, skipped_keys)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key not in skipped_keys:
                yield key
                yield from _strings(item, skipped_keys)


def _possible_paths(texts: list[str]) -> Iterator[str]:
    """Any argument may be a path, and so may any word within one."""
    words = (word for text in texts for word in re.findall(_POSSIBLE_PATH, text))
    return islice(dict.fromkeys(chain(texts, words)), _MOST_NAMES_TRIED)


def _load(names: Iterable[str], files: Files) -> Iterator[tuple[str, TextFile]]:
    """Yields those that are text files, each after its name."""
    for name in names:
        with suppress(ToolError, OSError, ValueError):
            path = files.resolve(name)
            if path.is_file():
                yield name, files.load(path)
