"""The keys that make, change and send comments. What is typed and not saved is never dropped."""

from collections.abc import Callable
from functools import partial

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import counted
from pilothouse.core.protocol.comments import (
    AddComment,
    DropComment,
    EditComment,
    Place,
    SendComments,
)
from pilothouse.core.protocol.reviews import ReviewChanges
from pilothouse.core.session.comments import Comment
from pilothouse.core.session.places import place_at
from pilothouse.tui.commands.changes.base import require_reader
from pilothouse.tui.keymap import Handlers
from pilothouse.tui.panes.changes.inline_input import InlineInput
from pilothouse.tui.panes.changes.menu import Menu, Option
from pilothouse.tui.panes.changes.notes import DiffNote, describe_lines
from pilothouse.tui.panes.changes.outline import TOP
from pilothouse.tui.panes.changes.page import ChangesPage
from pilothouse.tui.ui import SessionUi


class Commenting:
    """Opens the comment box, and hands its text to the engine."""

    def __init__(self, ui: SessionUi, page: ChangesPage) -> None:
        self._ui = ui
        self._page = page
        self._keeper = ui.prompt.keeper
        self._deleted = ""
        """The text of the comment that was deleted last."""
        self.handlers: Handlers = {
            "comment": self._comment,
            "expand": self._edit_or_unfold,
            "drop_comment": self._drop,
            "send_review": self._ask_what_to_send,
            "ask_reviewer": self._ask_reviewer,
        }

    def _comment(self) -> None:
        reader = require_reader(self._page)
        path = reader.versions.file.path
        if selected := reader.selected_lines():
            side, lines = selected
            place = place_at(path, side, reader.versions.lines(side), lines.start + 1, lines.stop)
            where = describe_lines(side, place.first, place.last)
        elif reader.cursor.code == TOP:
            place = Place(path=path)
            where = path or "the change as a whole"
        else:
            raise UserError("These lines are folded. Unfold them to comment on one.")
        box = InlineInput(f"Comment on {where}", partial(self._add, place), self._take_unsaved())
        self._open(box, self._keep)

    def _take_unsaved(self) -> str:
        """A new comment starts with the text of the last one that was deleted, left or refused."""
        if text := self._deleted:
            self._deleted = ""
            return text
        left = self._keeper.typed.left_comments
        return left.pop() if left else ""

    def _open(self, box: InlineInput, on_leave: Callable[[str], object]) -> None:
        box.on_leave = on_leave
        box.is_kept = True
        self._page.asking = box

    def _add(self, place: Place, text: str) -> None:
        if reader := self._page.browser.reader:
            reader.range_start = None
        if text.strip():
            command = AddComment(place=place, text=text)
            self._page.perform(command, "comment_added", on_refused=partial(self._keep, text))

    def _edit_or_unfold(self) -> None:
        browser = self._page.browser
        if comment := self._comment_at_cursor():
            box = InlineInput("Edit the comment", partial(self._edit, comment), comment.text)
            self._open(box, lambda text: self._keep(text) if text != comment.text else None)
        elif browser.is_folded:
            browser.unfold_file()
        else:
            require_reader(self._page).unfold()

    def _edit(self, comment: Comment, text: str) -> None:
        if text != comment.text:
            command = EditComment(comment=comment.id, text=text)
            self._page.perform(command, "comment_edited", on_refused=partial(self._keep, text))

    def _drop(self) -> None:
        comment = self._comment_at_cursor()
        if comment is None:
            key = self._ui.keymap.label("next_comment")
            raise UserError(f"The cursor is on no comment. The key {key} goes to the next one.")
        self._page.perform(DropComment(comment=comment.id), "comment_dropped")
        if not (comment.is_finding or comment.is_sent):
            self._deleted = comment.text
            self._page.say(f"Deleted. {self._ui.keymap.label('comment')} brings the text back.")

    def _ask_what_to_send(self) -> None:
        waiting = self._page.browser.annotations.comments.waiting
        if not waiting:
            key = self._ui.keymap.label("comment")
            raise UserError(f"No comment is waiting to be sent. {key} makes one.")
        own = [comment for comment in waiting if not comment.is_finding]
        options = [
            Option("s", f"Send {_describe(waiting)}", partial(self._send, waiting, "")),
            Option("n", "Add a note on the whole, and send", partial(self._ask_for_note, waiting)),
        ]
        if 0 < len(own) < len(waiting):
            options.append(Option("m", "Send only mine", partial(self._send, own, "")))
        here = self._comment_at_cursor()
        if here and here in waiting and len(waiting) > 1:
            options.append(Option("o", "Send only this one", partial(self._send, [here], "")))
        self._page.asking = Menu("Send the review to the agent?", options)

    def _ask_for_note(self, comments: list[Comment]) -> None:
        title = f"A note to go with {_describe(comments)}"
        self._open(InlineInput(title, partial(self._send, comments), verb="sends"), self._keep)

    def _send(self, comments: list[Comment], note: str) -> None:
        command = SendComments(comments=tuple(comment.id for comment in comments), text=note)
        keep = partial(self._keep, note)
        self._page.perform(command, "comments_sent", on_done=self._say_sent, on_refused=keep)

    def _say_sent(self) -> None:
        advice = ""
        if self._page.browser.scope.kind == "since":
            key = self._ui.keymap.label("scope")
            advice = f" What changes from now on shows here, and {key} shows the rest."
        self._page.say(f"Sent.{advice}", "success")

    def _ask_reviewer(self) -> None:
        self._page.perform(ReviewChanges(scope=self._page.browser.scope), "turn_started")

    def _comment_at_cursor(self) -> Comment | None:
        """Returns the comment that the cursor is on."""
        reader = self._page.browser.reader
        item = reader.item_at(reader.cursor) if reader else None
        return item.comment if isinstance(item, DiffNote) else None

    def _keep(self, text: str) -> None:
        if text.strip():
            self._deleted = ""
            self._keeper.typed.left_comments.append(text)
            self._keeper.save_soon()
            self._page.say(f"Not saved. {self._ui.keymap.label('comment')} brings the text back.")


def _describe(comments: list[Comment]) -> str:
    findings = sum(comment.is_finding for comment in comments)
    counts = {"comment": len(comments) - findings, "finding": findings}
    return " and ".join(counted(count, noun) for noun, count in counts.items() if count)
