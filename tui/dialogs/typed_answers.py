"""Keeps what is typed into a question's dialog, which can go at any time.

- While its question is open, the text outlasts Esc and the dialog's being set aside.
- What an answer carries is the outbox's to keep from then on.
- If the question closes without the person's answer, the text goes to the prompt.
- If they answer in another way, a line that they had begun goes to the history of messages.
- Comments on a plan's tasks outlast an edit, a critique and saving for later.
"""

from typing import Final

from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.questions import Answer
from pilothouse.tui.dialogs.review_notes import ReviewNotes
from pilothouse.tui.ui import QuestionUi

_CHOICES_THAT_USE_COMMENTS: Final = ("approve", "send_back")


class TypedAnswers:
    """The lines and the comments that the person has typed for the open question."""

    def __init__(self, ui: QuestionUi) -> None:
        self.lines: dict[str, str] = {}
        """By the hint of the line that each was typed in."""
        self.notes = ReviewNotes()
        self._ui = ui
        self._question: int | None = None
        self._is_answered = False
        self._sent_comments: dict[str, str] = {}

    def set_line(self, hint: str, text: str) -> None:
        if text.strip():
            self.lines[hint] = text
        else:
            self.lines.pop(hint, None)
        self._keep_copy()

    def send(self, answer: Answer) -> None:
        hints = [hint for hint, line in self.lines.items() if line.strip() == answer.text.strip()]
        words = [answer.text.strip()] if hints or answer.choice == "edit" else []
        for hint in hints:
            del self.lines[hint]
        if answer.choice in _CHOICES_THAT_USE_COMMENTS:
            words += self._unsent_comments()
            self._sent_comments = dict(self.notes.comments)
        self._is_answered = True
        self._keep_copy()
        self._ui.send(answer, typed="\n".join(words))

    def handle_event(self, event: Event, *, is_live: bool) -> None:
        if event.type == "reset":
            # They are in the log, or the outbox gives them back.
            for task in self._sent_comments:
                self.notes.comments.pop(task, None)
            self._sent_comments = {}
            self._is_answered = False
        elif is_live and event.type == "plan_approved":
            self._set_comments_aside()
            self.notes = ReviewNotes()
        elif is_live and event.type == "draft_closed" and event.outcome != "critiqued":
            self._set_comments_aside()

    def follow_question(self, question: int | None) -> None:
        """Is told the id of the open question, and acts when that has changed."""
        if question == self._question:
            return
        lines = list(self.lines.values())
        self.lines = {}
        returned = []
        if self._is_answered:
            for line in lines:
                self._ui.prompt.sent.add_cleared(line)
        elif self._question is not None:
            returned = lines
            if self.notes.question == self._question:
                returned += self._unsent_comments()
                self.notes.comments.clear()
        if question is not None:
            self._sent_comments = {}  # Those that are still here were not used.
        self._question = question
        self._is_answered = False
        self._keep_copy()
        self._ui.prompt.give_back(returned)

    def _set_comments_aside(self) -> None:
        self._ui.prompt.sent.add_cleared("\n".join(self._unsent_comments()))
        self.notes.comments.clear()
        self._sent_comments = {}
        self._keep_copy()

    def _unsent_comments(self) -> list[str]:
        return [
            f"{task}: {comment}"
            for task, comment in self.notes.comments.items()
            if comment and comment != self._sent_comments.get(task)
        ]

    def _keep_copy(self) -> None:
        keeper = self._ui.prompt.keeper
        answers = [*self.lines.values(), *self._unsent_comments()]
        if answers != keeper.typed.answers:
            keeper.typed.answers = answers
            keeper.save_soon()
