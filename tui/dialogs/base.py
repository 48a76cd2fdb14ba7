"""What the screens and dialogs that handle their own keys share."""

from typing import Protocol, runtime_checkable

from textual import events


@runtime_checkable
class TakesKeys(Protocol):
    """A dialog that gets keys at once. Through Textual's bindings, quick ones swap places."""

    def press(self, event: events.Key) -> None: ...

    def paste(self, text: str) -> None: ...


def deliver(event: events.Key | events.Paste, screen: object) -> bool:
    """Returns False if Textual should deliver the event, to a screen made of its widgets."""
    if not isinstance(screen, TakesKeys):
        return False
    if isinstance(event, events.Key):
        screen.press(event)
    else:
        screen.paste(event.text)
    return True


def typed_character(event: events.Key) -> str | None:
    """Returns what a key types. Alt+X types nothing, though Textual gives it a character."""
    return event.character if event.is_printable and "alt+" not in event.key else None


def edit_query(query: str, event: events.Key) -> str | None:
    """Returns a search's text after a key, or None if the key does not edit it."""
    if event.key == "backspace":
        return query[:-1]
    if event.key == "ctrl+u":
        return ""
    character = typed_character(event)
    return query + character if character else None
