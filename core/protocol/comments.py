"""The person's review of the changes: comments on lines, and files marked as viewed.

`session/comments.py` folds these entries, for the engine and for clients. An entry says where a
comment was made. `session/places.py` works out where it lies in any later version of its file.
"""

from typing import Literal

from pilothouse.core.protocol.base import Entry, Frozen, Ticketed

Side = Literal["new", "old"]
"""The side of a diff. Only removed lines need `old`."""
Severity = Literal["high", "medium", "low", "unrated", "question"]


class Place(Frozen):
    """Some lines of a file, with what it takes to find them again. `place_at` makes one."""

    path: str
    """From the project's root. It is empty for a comment on the change as a whole."""
    side: Side = "new"
    first: int = 0
    """The first line, counted from 1. It is 0 for a comment on the whole file."""
    last: int = 0
    quote: tuple[str, ...] = ()
    """Those lines, without their endings."""
    above: tuple[str, ...] = ()
    """The few lines before them."""
    below: tuple[str, ...] = ()
    is_unique: bool = False
    """The quote occurs only once in the file, so it is known again even if it moves."""


class AddComment(Ticketed):
    """Comments on some lines. The model sees nothing of it until `SendComments`."""

    type: Literal["add_comment"] = "add_comment"
    place: Place
    """If it has lines on the new side but no quote, they are read from the file as it is now."""
    text: str


class EditComment(Ticketed):
    """Changes a comment's text. One that was sent waits to be sent again."""

    type: Literal["edit_comment"] = "edit_comment"
    comment: int
    text: str


class DropComment(Ticketed):
    """Deletes a comment, dismisses a finding, or clears away one that was sent."""

    type: Literal["drop_comment"] = "drop_comment"
    comment: int


class SendComments(Ticketed):
    """Sends comments to the model as one message, which starts a turn or steers the running one."""

    type: Literal["send_comments"] = "send_comments"
    comments: tuple[int, ...] = ()
    """With none, all that wait are sent, findings too."""
    text: str = ""
    """The person's words on the change as a whole."""


class MarkViewed(Ticketed):
    """Marks a file as viewed until it changes again, or takes the mark off."""

    type: Literal["mark_viewed"] = "mark_viewed"
    path: str
    version: str
    """The version that the person saw: the `new_version` of its `ChangedFile`."""
    viewed: bool = True


class CommentAdded(Entry):
    """The person or a reviewer made a comment. This entry's id is the comment's."""

    type: Literal["comment_added"] = "comment_added"
    place: Place
    text: str
    severity: Severity | None = None
    """Set only for a finding, which is a reviewer's comment."""
    replaces: int | None = None
    """The same finding from an earlier review, which it takes the place of."""


class CommentEdited(Entry):
    """The person changed a comment's text."""

    type: Literal["comment_edited"] = "comment_edited"
    comment: int
    text: str


class CommentDropped(Entry):
    """A comment was deleted or dismissed."""

    type: Literal["comment_dropped"] = "comment_dropped"
    comment: int


class CommentsSent(Entry):
    """These comments went to the model, as one message of the person's."""

    type: Literal["comments_sent"] = "comments_sent"
    comments: tuple[int, ...]
    tree: str = ""
    """A checkpoint of that moment, for showing what changed since. Empty if they are off."""


class FileViewed(Entry):
    """The person marked one version of a file as viewed, or took the mark off."""

    type: Literal["file_viewed"] = "file_viewed"
    path: str
    version: str
    viewed: bool = True


CommentCommand = AddComment | EditComment | DropComment | SendComments | MarkViewed
CommentEntry = CommentAdded | CommentEdited | CommentDropped | CommentsSent | FileViewed
