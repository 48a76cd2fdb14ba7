"""What the person can do while they review: comment, send the comments, mark files as viewed."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Final

from pilothouse.core.base.encoding import decode_text, split_lines
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean, clean_json, counted
from pilothouse.core.engine.commands.turns import TurnCommands
from pilothouse.core.protocol import commands
from pilothouse.core.protocol.changes import Scope
from pilothouse.core.protocol.comments import (
    AddComment,
    CommentAdded,
    CommentDropped,
    CommentEdited,
    CommentsSent,
    DropComment,
    EditComment,
    FileViewed,
    MarkViewed,
    Place,
    SendComments,
)
from pilothouse.core.session.comment_text import review_message
from pilothouse.core.session.comments import Comment
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.places import Location, locate, place_at
from pilothouse.core.system.checkpoints import MAX_FILE_BYTES
from pilothouse.core.workspace.workspace import Workspace

LONGEST_COMMENT: Final = 20_000


class CommentCommands:
    """Keeps the person's review in the log, and sends it to the model."""

    def __init__(self, journal: Journal, workspace: Workspace, turns: TurnCommands) -> None:
        self._journal = journal
        self._workspace = workspace
        self._turns = turns

    async def add(self, command: AddComment) -> None:
        text = _checked_text(command.text)
        place = _checked_place(command.place)
        if place.first and not place.quote:
            place = await asyncio.to_thread(self._with_quote, place)
        self._journal.record(CommentAdded(place=place, text=text))

    def edit(self, command: EditComment) -> None:
        comment = self._comment(command.comment)
        self._journal.record(CommentEdited(comment=comment.id, text=_checked_text(command.text)))

    def drop(self, command: DropComment) -> None:
        self._journal.record(CommentDropped(comment=self._comment(command.comment).id))

    def mark_viewed(self, command: MarkViewed) -> None:
        path = clean(command.path)
        version = clean(command.version)
        self._journal.record(FileViewed(path=path, version=version, viewed=command.viewed))

    async def send(self, command: SendComments) -> None:
        chosen = [self._comment(id) for id in dict.fromkeys(command.comments)]
        chosen = chosen or self._journal.state.comments.waiting
        if not chosen:
            raise UserError("No comment is waiting to be sent. Make one on a line in /diff.")
        tree = await self._workspace.checkpoints.take()
        located = await asyncio.to_thread(self._located, await self._after_renames(chosen))
        message = review_message(located, clean(command.text).strip())
        # If the message is refused, as for lack of a model, the comments go on waiting.
        await self._turns.submit(commands.Submit(text=message))
        ids = tuple(comment.id for comment in chosen)
        self._journal.record(CommentsSent(comments=ids, tree=tree or ""))

    def _comment(self, id: int) -> Comment:
        if comment := self._journal.state.comments.by_id.get(id):
            return comment
        raise UserError("That comment is no longer there. /diff shows those that are.")

    async def _after_renames(self, comments: list[Comment]) -> list[Comment]:
        """Returns them with the present path of each file that the agent has renamed."""
        from pilothouse.core.changes.scopes import resolve_scope  # Late, for a quick start.

        new_paths = {}
        with suppress(UserError):  # They then go under the paths that they were made on.
            changes = await resolve_scope(self._workspace, self._journal.state, Scope())
            new_paths = {file.old_path: file.path for file in changes.files if file.old_path}
        moved = []
        for comment in comments:
            path = new_paths.get(comment.place.path, comment.place.path)
            moved.append(replace(comment, place=comment.place.model_copy(update={"path": path})))
        return moved

    def _located(self, comments: list[Comment]) -> list[tuple[Comment, Location]]:
        paths = {comment.place.path for comment in comments}
        lines = {path: self._lines_now(path) for path in paths}
        located = []
        for comment in comments:
            place = comment.place
            if place.side == "old":
                located.append((comment, Location(place.first, place.last, "kept")))
            else:
                located.append((comment, locate(place, lines[place.path])))
        return located

    def _with_quote(self, place: Place) -> Place:
        if place.side == "old":
            raise UserError("A comment on removed lines must quote them. Give its place a quote.")
        lines = self._lines_now(place.path)
        if place.last > len(lines):
            length = counted(len(lines), "line")
            raise UserError(f"{place.path} has {length} of text. Choose lines that are there.")
        return place_at(place.path, "new", lines, place.first, place.last)

    def _lines_now(self, name: str) -> list[str]:
        """Returns the lines as a client is shown them, and none for what is no text file."""
        from pilothouse.core.changes.showing import shown_text  # Late, for a quick start.

        path = self._workspace.files.root / name
        try:
            if path.is_symlink():
                return [str(path.readlink())]
            if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
                return []
            decoded = decode_text(path.read_bytes())
        except OSError:
            return []
        return split_lines(shown_text(decoded[0], self._journal.redactor)) if decoded else []


def _checked_text(written: str) -> str:
    text = clean(written).strip()
    if not text:
        raise UserError("The comment is empty. Write something, or drop it.")
    if len(text) > LONGEST_COMMENT:
        raise UserError(f"The comment is over {LONGEST_COMMENT:,} characters. Shorten it.")
    return text


def _checked_place(given: Place) -> Place:
    place = Place.model_validate(clean_json(given.model_dump()))
    last = place.last or place.first
    if not 0 <= place.first <= last or (last and not place.first):
        raise UserError(f"{place.first}-{last} is no range of lines. Count from 1, and upwards.")
    path = PurePosixPath(place.path)
    is_outside = path.is_absolute() or ".." in path.parts
    if is_outside and place.first and not place.quote:
        raise UserError(f"{place.path} is not in the project. Give a path from its root.")
    return place.model_copy(update={"last": last})
