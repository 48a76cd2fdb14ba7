"""The interface of a dialog that handles its own keys."""

from typing import Protocol, runtime_checkable

from textual import events


@runtime_checkable
class TakesKeys(Protocol):
    """A dialog that gets keys at once. Through Textual's bindings, quick ones swap places."""

    def press(self, event: events.Key) -> None: ...

    def paste(self, text: str) -> None: ...
