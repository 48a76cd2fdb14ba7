"""Gives a listed file's lines and hunks, in a form that is safe to show and to send to a model."""

import asyncio
from dataclasses import replace
from typing import Final

from pilothouse.core.base.encoding import line_ending
from pilothouse.core.base.private_keys import MAX_KEY_LENGTH
from pilothouse.core.base.redaction import Redactor
from pilothouse.core.base.text import clean
from pilothouse.core.changes.first_page import REACH, find_page_ends, first_lines
from pilothouse.core.changes.hunks import (
    TextVersion,
    find_hunks,
    has_other_line_endings,
    is_recoded,
)
from pilothouse.core.changes.versions import (
    LONG_FILE_BYTES,
    MOST_BYTES_SHOWN,
    VersionStart,
    path_of,
    read_starts,
    read_versions,
    require_listed,
)
from pilothouse.core.protocol.changes import ChangedFile, FileChangeShown
from pilothouse.core.system.checkpoint_store import (
    EXECUTABLE_MODE,
    LINK_MODE,
    UNKEPT,
    CheckpointStore,
)
from pilothouse.core.undo.file_states import current_state
from pilothouse.core.undo.restorations import store_errors_explained

_ENDING_NAMES: Final = {"\n": "LF", "\r\n": "CRLF"}
_START_BYTES: Final = 4 * (REACH + MAX_KEY_LENGTH)
"""Enough for a first page and a secret that begins on it, at four bytes to a character."""
_BEYOND_ASCII: Final = bytes(range(128, 256))


async def show_file(
    store: CheckpointStore, redactor: Redactor, file: ChangedFile, *, first_page: bool = False
) -> FileChangeShown:
    """With `first_page`, a long file may be shown only in part. Raises `UserError`."""
    require_listed(file)
    if UNKEPT in (file.old_version, file.new_version):
        remark = "It cannot be compared: it is too large, or git keeps it through a filter."
        return FileChangeShown(file=file, remarks=(remark,))
    versions = (file.old_version, file.new_version)
    with store_errors_explained(store):
        starts = await read_starts(store, versions, _START_BYTES)
        old, new = (starts[version] for version in versions)
        is_long = LONG_FILE_BYTES < max(old.size, new.size) <= MOST_BYTES_SHOWN
        if first_page and is_long:
            page = await asyncio.to_thread(_compare_starts, file, old, new, redactor)
            if page:
                return page
        contents = {version: start.data for version, start in starts.items() if start.is_whole}
        contents |= await read_versions(store, starts.keys() - contents.keys())

    def show() -> FileChangeShown:
        shown = _compare(file, contents[file.old_version], contents[file.new_version], redactor)
        remarks = [*_remarks_on_mode(file), *shown.remarks]
        if current_state(store, path_of(file)) != file.new_version:
            remarks.append("The file has changed again since, so this cannot be reverted here.")
        return shown.model_copy(update={"remarks": tuple(remarks)})

    return await asyncio.to_thread(show)


def shown_text(text: str, redactor: Redactor) -> str:
    """Redacts a file's text and ends each line with LF. Every line keeps its number."""
    redacted = redactor.redact(text)
    if redacted.count("\n") != text.count("\n"):  # A secret had several lines.
        pieces = []
        position = 0
        for start, end in redactor.spans(text):
            pieces += [text[position:start], "[REDACTED]", "\n" * text.count("\n", start, end)]
            position = end
        redacted = "".join(pieces) + text[position:]
    lines = clean(redacted).replace("\r\n", "\n")
    return f"{lines}\n" if text and not text.endswith("\n") else lines


def _compare(
    file: ChangedFile, old_data: bytes, new_data: bytes, redactor: Redactor
) -> FileChangeShown:
    sizes = _describe_sizes(file, len(old_data), len(new_data))
    if max(len(old_data), len(new_data)) > MOST_BYTES_SHOWN:
        return FileChangeShown(file=file, remarks=(f"Too large to show: {sizes}.",))
    old = TextVersion.of(old_data)
    new = TextVersion.of(new_data)
    if old is None or new is None:
        return FileChangeShown(file=file, remarks=(f"A binary file: {sizes}.",))
    hunks = find_hunks(old, new)
    remarks = _remarks_on_form(old, new)
    if not old_data and not new_data:
        remarks.append("The file is empty.")
    elif not hunks and not remarks and old_data != new_data:
        remarks.append("Only the endings of some lines changed.")
    return FileChangeShown(
        file=file,
        old_text=shown_text(old.text, redactor),
        new_text=shown_text(new.text, redactor),
        hunks=tuple(hunks),
        remarks=tuple(remarks),
    )


def _compare_starts(
    file: ChangedFile, before: VersionStart, after: VersionStart, redactor: Redactor
) -> FileChangeShown | None:
    """Returns None unless the file is a text whose start can be compared by itself."""
    old = _as_text(before)
    new = _as_text(after)
    if old is None or new is None:
        return None
    ends = find_page_ends(old.text, new.text)
    if ends is None:
        return None
    old_start = replace(old, text=first_lines(old.text, ends.old))
    new_start = replace(new, text=first_lines(new.text, ends.new))
    return FileChangeShown(
        file=file,
        old_text=_shown_start(old.text, len(old_start.text), ends.old, redactor),
        new_text=_shown_start(new.text, len(new_start.text), ends.new, redactor),
        hunks=tuple(find_hunks(old_start, new_start)),
        remarks=tuple(_remarks_on_mode(file)),
        is_partial=True,
    )


def _as_text(start: VersionStart) -> TextVersion | None:
    # Half of a character at the end would make UTF-8 look like another encoding.
    return TextVersion.of(start.data if start.is_whole else start.data.rstrip(_BEYOND_ASCII))


def _shown_start(text: str, length: int, line_count: int, redactor: Redactor) -> str:
    # It is cut only after it is redacted, since half of a secret would not be known for one.
    return first_lines(shown_text(text[: length + MAX_KEY_LENGTH], redactor), line_count)


def _describe_sizes(file: ChangedFile, old_size: int, new_size: int) -> str:
    if file.old_version and file.new_version and old_size != new_size:
        return f"{old_size:,} bytes, now {new_size:,}"
    return f"{max(old_size, new_size):,} bytes"


def _remarks_on_mode(file: ChangedFile) -> list[str]:
    if file.new_mode == LINK_MODE:
        was_file = file.old_mode not in ("", LINK_MODE)
        return ["It is now a link." if was_file else "A link. Its line is where it points."]
    if file.old_mode == LINK_MODE:
        return ["It was a link."]
    if file.new_mode == EXECUTABLE_MODE != file.old_mode:
        return ["It is now executable." if file.old_mode else "It is executable."]
    if file.new_mode and file.old_mode == EXECUTABLE_MODE != file.new_mode:
        return ["It is no longer executable."]
    return []


def _remarks_on_form(old: TextVersion, new: TextVersion) -> list[str]:
    if not old.data or not new.data:
        return []
    remarks = []
    if is_recoded(old, new):
        remarks.append(f"Its encoding changed from {old.encoding.name} to {new.encoding.name}.")
    elif old.encoding.mark != new.encoding.mark:
        remarks.append(f"It {'gained' if new.encoding.mark else 'lost'} a byte order mark.")
    if has_other_line_endings(old.text, new.text):
        was, now = (_ENDING_NAMES[line_ending(file.text)] for file in (old, new))
        remarks.append(f"Its line endings changed from {was} to {now}.")
    if old.text.endswith("\n") != new.text.endswith("\n"):
        verb = "now ends" if new.text.endswith("\n") else "no longer ends"
        remarks.append(f"It {verb} with a line break.")
    return remarks
