"""What a person has typed in one open session, and the log does not have yet. It is stored."""

import re
from dataclasses import dataclass, field
from typing import Final

VERSION: Final = 1
FOLD_MARKER: Final = r"\[Pasted #\d+: [\d,]+ lines?\]"

IDLE_HINT: Final = "Ask, or describe a change"
_MOST_UNFOLDED_LINES: Final = 10
_MOST_UNFOLDED_CHARACTERS: Final = 2000


def is_long(paste: str) -> bool:
    """Returns whether the prompt folds this paste."""
    return paste.count("\n") >= _MOST_UNFOLDED_LINES or len(paste) > _MOST_UNFOLDED_CHARACTERS


@dataclass(frozen=True)
class Draft:
    """The text in the prompt, as it shows there."""

    text: str = ""
    pastes: dict[str, str] = field(default_factory=dict)
    """What each fold's marker stands for."""

    @property
    def message(self) -> str:
        """The text, with its folds opened."""
        return re.sub(FOLD_MARKER, lambda marker: self.pastes.get(marker[0], marker[0]), self.text)


@dataclass(frozen=True)
class Receipt:
    """Describes the entry that shows that the log has what was sent."""

    entry_types: tuple[str, ...]
    text: str = ""
    """One of the entry's fields has this value. If it is empty, any such entry will do."""


@dataclass
class SentText:
    """Text that went to the engine as a command."""

    text: str
    """As it was typed, which is how it comes back."""
    ticket: int
    receipt: Receipt | None
    """None for a command that is done once the engine has answered it."""
    log_offset: int
    """The receipt comes after so many bytes of the log."""


@dataclass(frozen=True)
class Editing:
    """A text that is open in the person's editor."""

    file_name: str
    original: str
    is_draft: bool
    """Whether what is saved there takes the place of the prompt's text."""


@dataclass
class TypedText:
    """The contents of one file of drafts."""

    cwd: str
    session: str | None = None
    """None until the engine is reached."""
    was_left: bool = False
    """The person quit, or went to another session. After a crash or a hang-up it is False."""
    draft: Draft = field(default_factory=Draft)
    early_messages: list[str] = field(default_factory=list)
    """They were sent before the engine was reached, and wait for it."""
    sent: list[SentText] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)
    """What has been typed into a question's dialog, and not sent."""
    editing: Editing | None = None
    left_comments: list[str] = field(default_factory=list)
    """Comments on a diff that were begun and then left or refused, the latest last."""
    open_comment: str = ""
    """The comment that is being typed."""

    @property
    def comments(self) -> list[str]:
        return [text for text in (*self.left_comments, self.open_comment) if text.strip()]

    @property
    def is_empty(self) -> bool:
        parts = (self.draft.text.strip(), self.early_messages, self.sent, self.answers)
        return not (any(parts) or self.comments or self.editing)
