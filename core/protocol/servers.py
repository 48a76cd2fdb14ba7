"""Signing in to MCP servers, and what those servers ask the person."""

import math
from datetime import date, datetime
from typing import Final, Literal

from pilothouse.core.protocol.base import Frozen, Ticketed

FieldValue = str | int | float | bool | list[str]
_FORMAT_EXAMPLES: Final = {
    "email": "name@example.com",
    "uri": "https://example.com",
    "date": "2027-01-31",
    "date-time": "2027-01-31T09:00:00Z",
}


class SignInToServer(Ticketed):
    """Signs in to an MCP server. A `LinkQuestion` gives the page."""

    type: Literal["sign_in_to_server"] = "sign_in_to_server"
    server: str


class SignOutOfServer(Ticketed):
    """Forgets the sign-in at an MCP server, for every session."""

    type: Literal["sign_out_of_server"] = "sign_out_of_server"
    server: str


class LinkQuestion(Frozen):
    """Asks the person to go to a page for an MCP server.

    `open` starts a browser on the engine's machine. `done` says that they have been there. The text
    of `paste` is the address at which a sign-in ended. A sign-in's question closes by itself.
    """

    kind: Literal["link"] = "link"
    choices: tuple[str, ...] = ("open", "done", "decline")
    server: str
    message: str
    url: str
    problem: str = ""
    """Why the last answer could not be taken."""


class FormField(Frozen):
    """One value that an MCP server asks for."""

    name: str
    title: str
    description: str = ""
    type: Literal["string", "integer", "number", "boolean", "array"] = "string"
    required: bool = False
    options: dict[str, str] = {}
    """The label of each value that it may have. An array takes several of them."""
    format: str = ""
    minimum: float | None = None
    maximum: float | None = None
    """These bound a number, the length of a text, or the length of an array."""
    value: FieldValue | None = None
    """The server's default, or what the last answer had."""

    @property
    def example(self) -> str:
        return _FORMAT_EXAMPLES.get(self.format, "")

    def read(self, given: object) -> FieldValue:
        """Returns the value that an answer or a typed text stands for. Raises `ValueError`."""
        if self.type == "boolean":
            if not isinstance(given, bool):
                raise ValueError("Say yes or no.")
            return given
        if self.type == "array":
            if not isinstance(given, list):
                raise ValueError("Give a list.")
            self._check_bounds(len(given), " choices")
            return [self._read_option(item) for item in given]
        if self.options:
            self._read_option(given)
        if self.type == "string":
            return self._read_text(str(given))
        return self._read_number(str(given))

    def _read_option(self, given: object) -> str:
        if self.options and str(given) not in self.options:
            raise ValueError(f"Choose from {', '.join(self.options)}.")
        return str(given)

    def _read_text(self, text: str) -> str:
        self._check_bounds(len(text), " characters")
        if not _has_format(text, self.format):
            raise ValueError(f"Write it like {self.example}.")
        return text

    def _read_number(self, text: str) -> float:
        is_whole = self.type == "integer"
        problem = "Give a whole number." if is_whole else "Give a number, such as 2.5."
        try:
            number = int(text) if is_whole else float(text)
            is_finite = math.isfinite(number)
        except (ValueError, OverflowError):
            is_finite = False
        if not is_finite:
            raise ValueError(problem)
        self._check_bounds(number, "")
        return number

    def _check_bounds(self, amount: float, unit: str) -> None:
        if self.minimum is not None and amount < self.minimum:
            raise ValueError(f"Give at least {self.minimum:.15g}{unit}.")
        if self.maximum is not None and amount > self.maximum:
            raise ValueError(f"Give at most {self.maximum:.15g}{unit}.")


class FormQuestion(Frozen):
    """An MCP server asks for some values. The text of `send` is a JSON object of them, by name."""

    kind: Literal["form"] = "form"
    choices: tuple[str, ...] = ("send", "decline")
    server: str
    message: str
    fields: tuple[FormField, ...]
    problem: str = ""
    """Why the last answer could not be taken."""


def _has_format(text: str, format: str) -> bool:
    try:
        if format == "date":
            return date.fromisoformat(text).isoformat() == text
        if format == "date-time":
            return datetime.fromisoformat(text).tzinfo is not None
    except ValueError:
        return False
    separator = {"email": "@", "uri": ":"}.get(format)
    return separator is None or (all(text.partition(separator)) and " " not in text)
