"""Turns a Jupyter notebook into text, and a change to that text into a change to its JSON.

- A cell that did not change keeps its bytes, and so does all that is outside the cells.
- A cell that changed keeps its id, its metadata and its outputs, as it does in Jupyter.
- A file that is valid JSON stays so. One that is not a notebook that we know, such as one with
  a merge conflict, is plain text, so that it can be mended.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any, Final, NamedTuple

from pilothouse.core.base.encoding import line_ending
from pilothouse.core.base.errors import ToolError
from pilothouse.core.system import notebook_text
from pilothouse.core.system.notebook_text import CellText, Json, joined

_EMPTY: Final = '{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n'
_FIRST_MINOR_WITH_IDS: Final = 5
_PUNCTUATION: Final = r"[\s,:]*"


class _Cell(NamedTuple):
    """A cell of a file, parsed and as it is written there."""

    fields: Json
    written: str

    @property
    def content(self) -> tuple[str, str]:
        return self.fields["cell_type"], joined(self.fields.get("source"))


class Revision(NamedTuple):
    """What a change to a file's text comes to."""

    stored: str
    """What to save."""
    shown: str
    """What `read` will show."""
    compared: tuple[str, str]
    """The two texts whose diff shows the change best."""
    remark: str = ""


@dataclass(frozen=True)
class Document:
    """A file's text. For any but a notebook, what is shown is what is stored."""

    path: PurePath
    stored: str

    @cached_property
    def shown(self) -> str:
        return self._notebook.text if self._notebook else self.stored

    @property
    def legend(self) -> str:
        """A last line for a page of the text, if it needs one."""
        return f"\n[{notebook_text.LEGEND}]" if self._notebook else ""

    @property
    def _is_named_as_notebook(self) -> bool:
        return self.path.suffix.lower() == ".ipynb"

    @cached_property
    def _notebook(self) -> "_Notebook | None":
        return _Notebook.parse(self.stored) if self._is_named_as_notebook else None

    def revised(self, text: str) -> Revision:
        """`text` takes the place of what is shown. Raises `ToolError` if it would break it."""
        if not self._is_named_as_notebook:
            return Revision(text, text, (self.stored, text))
        if self._notebook and text == self.shown:  # As when the file is only moved.
            return Revision(self.stored, text, (text, text))
        is_new = not self.stored.strip()
        if not text.lstrip().startswith("{") and (self._notebook or is_new):
            return self._with_cells(notebook_text.parse(text))
        if (error := _json_error(text)) and (is_new or not _json_error(self.stored)):
            raise ToolError(f"Not written: the notebook would not be valid JSON ({error}).")
        after = Document(self.path, text)
        if self._notebook and not self._notebook.is_kept_by(after._notebook):
            raise ToolError(
                "Not written: this JSON is not a notebook, or lacks the outputs that the file has. "
                "Give the cells as text, as read shows them, and their outputs are kept."
            )
        return Revision(text, after.shown, (self.stored, text))

    def _with_cells(self, cells: Sequence[CellText]) -> Revision:
        notebook = self._notebook or _Notebook(_EMPTY)
        stored = notebook.with_cells(cells)
        if stored == self.stored:
            raise ToolError("No cell would change. To change or clear outputs, use a command.")
        shown = _Notebook(stored).text
        remark = " No cell was run, so outputs are as they were." if notebook.outputs else ""
        if len(cells) == len(notebook.cells) or not notebook.cells:
            return Revision(stored, shown, (self.shown, shown), remark)
        compared = notebook_text.without_numbers(self.shown), notebook_text.without_numbers(shown)
        return Revision(stored, shown, compared, f"{remark} The cells are numbered afresh.")


def _json_error(text: str) -> str:
    try:
        json.loads(text)
    except (ValueError, RecursionError) as error:
        return str(error)
    return ""


class _Notebook:
    """A file in version 4 of the notebook format."""

    def __init__(self, stored: str) -> None:
        self._stored = stored
        minor = json.loads(stored).get("nbformat_minor", 0)
        self._has_ids = minor >= _FIRST_MINOR_WITH_IDS
        members = list(_values(stored, stored.index("{")))
        keys = [key for key, _, _ in members[::2]]
        cells, self._start, self._end = members[2 * keys.index("cells") + 1]
        if not isinstance(cells, list):
            raise TypeError("The cells are not a list.")
        values = _values(stored, self._start)
        self.cells = [_Cell(fields, stored[start:end]) for fields, start, end in values]
        self.text = notebook_text.render(cells)

    @classmethod
    def parse(cls, stored: str) -> "_Notebook | None":
        try:
            return cls(stored)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            return None

    @property
    def outputs(self) -> list[Json]:
        return [output for cell in self.cells for output in cell.fields.get("outputs") or ()]

    def is_kept_by(self, other: "_Notebook | None") -> bool:
        """The model has seen no output whole, so it cannot mean to write over them."""
        if other is None:
            return False
        kept = other.outputs
        return all(output in kept for output in self.outputs)

    def with_cells(self, cells: Sequence[CellText]) -> str:
        """Returns the file's text with these cells, laid out as the file is."""
        layout = re.match(r"\s*\{\r?\n([ \t]*)", self._stored)
        indent = layout[1] if layout else None
        newline = line_ending(self._stored)
        list_break = "" if indent is None else newline + indent
        cell_break = list_break + (indent or "")
        written = []
        for cell, original in zip(cells, self._originals(cells), strict=True):
            if original and original.content == (cell.kind, cell.source):
                written.append(original.written)
            else:
                text = _dump(self._fields(cell, original), indent, original)
                written.append(text.replace("\n", cell_break))
        inside = ",".join(cell_break + text for text in written) + list_break if written else ""
        if written == [cell.written for cell in self.cells]:
            return self._stored
        return f"{self._stored[: self._start]}[{inside}]{self._stored[self._end :]}"

    def _originals(self, cells: Sequence[CellText]) -> list[_Cell | None]:
        """Pairs cells with those of the file. A model may copy a number, or renumber the cells."""
        unpaired = dict(enumerate(self.cells, 1))
        originals: list[_Cell | None] = [None] * len(cells)
        for by_number, by_content in ((True, True), (False, True), (True, False)):
            for index, cell in enumerate(cells):
                if originals[index]:
                    continue
                for number in [cell.number] if by_number else list(unpaired):
                    if number is None or number not in unpaired:
                        continue
                    if not by_content or unpaired[number].content == (cell.kind, cell.source):
                        originals[index] = unpaired.pop(number)
                        break
        return originals

    def _fields(self, cell: CellText, original: _Cell | None) -> Json:
        if cell.kind not in notebook_text.KINDS:
            raise ToolError(f"Not written: a cell is code, markdown or raw, and not {cell.kind}.")
        fields = dict(original.fields) if original else {"metadata": {}}
        if self._has_ids and not original:
            fields["id"] = os.urandom(4).hex()
        is_one_string = isinstance(fields.get("source"), str)
        lines = re.findall(r"[^\n]*\n|[^\n]+", cell.source)
        fields["source"] = cell.source if is_one_string else lines
        if fields.get("cell_type") == cell.kind:
            return fields
        fields["cell_type"] = cell.kind
        if cell.kind == "code":
            fields.pop("attachments", None)
            fields |= {"execution_count": None, "outputs": []}
        else:
            fields.pop("execution_count", None)
            fields.pop("outputs", None)
        return dict(sorted(fields.items()))  # As Jupyter writes them.


def _values(text: str, opening: int) -> Iterator[tuple[Any, int, int]]:
    """Yields each item of a valid JSON list, or key and value of an object, with its span."""
    decoder = json.JSONDecoder()
    punctuation = re.compile(_PUNCTUATION)
    end = opening + 1
    while (gap := punctuation.match(text, end)) and text[gap.end()] not in "]}":
        value, end = decoder.raw_decode(text, gap.end())
        yield value, gap.end(), end


def _dump(fields: Json, indent: str | None, original: _Cell | None) -> str:
    """Characters beyond ASCII are escaped only if they were so in the cell before."""
    uses_escapes = bool(original and re.search(r"\\u(?!00[0-7])[0-9a-fA-F]{4}", original.written))
    return json.dumps(fields, indent=indent, ensure_ascii=uses_escapes)
