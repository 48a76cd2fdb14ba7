"""Gets the changed files from the engine, keeps them up to date, and knows which one is chosen.

- An event only marks the list as stale. `catch_up` asks again, and is called while the pane is
  drawn, so a closed pane costs nothing.
- One list and one file are asked for at a time. A reply that is no longer wanted leads to the next
  request, so holding a key down or a burst of edits never queues work in the engine.
- A scope opens with only the files in view, and the first page of a long file. The rest is asked
  for once those can be drawn.
- A file stays on the screen as it was until its new version has come.
- The choice is a path, so it holds while other files come and go.
"""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Final

from pilothouse.core.protocol.changes import (
    ChangedFile,
    ChangesListed,
    FileChangeShown,
    ListChanges,
    Scope,
    ScopeChoice,
    ShowFileChange,
)
from pilothouse.core.protocol.connection import Event
from pilothouse.tui.panes.base import Requester
from pilothouse.tui.panes.changes.annotations import Annotations
from pilothouse.tui.panes.changes.reader import Look, Reader
from pilothouse.tui.panes.changes.versions import Versions
from pilothouse.tui.state.view import SessionView

ELSEWHERE: Final = ChangedFile(path="")
"""Stands in the list for the comments that are on none of its files."""
_READERS_KEPT: Final = 12
_CHANGING_EVENTS: Final = ("file_written", "files_restored", "committed", "rewound", "result")
_IN_A_REPLAY: Final = "A replay has no files to compare. Resume the session to see its changes."


class Browser:
    """The files of one scope, and a reader for each that was opened lately."""

    def __init__(
        self, view: SessionView, request: Requester, look: Look, on_change: Callable[[], None]
    ) -> None:
        self.scope = view.comments.scope_of_findings or Scope()
        self.listing: ChangesListed | None = None
        self.files: list[ChangedFile] = []
        self.index = 0
        self.problem = ""
        """Why there is no list."""
        self.choices: tuple[ScopeChoice, ...] = ()
        """The other scopes, as the last list gave them."""
        self.look = look
        self.annotations = Annotations(view)
        self._view = view
        self._request = request
        self._on_change = on_change
        self._readers: OrderedDict[str, Reader] = OrderedDict()
        self._noted_at: dict[str, object] = {}
        """The revision of the annotations that each reader has."""
        self._unfolded_paths: set[str] = set()
        self._chosen_path: str | None = None
        self._is_stale = True
        self._has_had_first_look = False
        self._is_listing = False
        self._is_fetching = False
        self._last_tree = ""

    @property
    def file(self) -> ChangedFile | None:
        return self.files[self.index] if self.files else None

    @property
    def reader(self) -> Reader | None:
        """The chosen file's, once its lines have come."""
        file = self.file
        reader = self._readers.get(file.path) if file else None
        if reader and file and self._noted_at[file.path] != self.annotations.revision:
            self._noted_at[file.path] = self.annotations.revision
            reader.set_notes(self.annotations.notes_on(reader.versions, self.files))
        return reader

    @property
    def is_loading(self) -> bool:
        """Whether a key would find nothing to act on yet."""
        if self.listing is None:
            return not self.problem
        return self.file is not None and self.file.path not in self._readers

    @property
    def is_partial(self) -> bool:
        """Whether more of the list, or more of the chosen file, is still to come."""
        if self.listing and not self.listing.is_complete:
            return True
        reader = self._readers.get(self.file.path) if self.file else None
        return reader is not None and reader.versions.is_partial

    @property
    def is_folded(self) -> bool:
        """Whether the chosen file is a generated one, whose lines have not been asked for."""
        file = self.file
        return file is not None and file.generated and file.path not in self._unfolded_paths

    def set_scope(self, scope: Scope) -> None:
        if scope != self.scope:
            self.scope = scope
            self.listing = None
            self.files = []
            self._readers.clear()
            self._has_had_first_look = False
        self.mark_stale()

    def mark_stale(self) -> None:
        self._is_stale = True
        self.problem = ""
        self._on_change()

    def choose(self, index: int) -> None:
        if self.files:
            self.index = max(0, min(index, len(self.files) - 1))
            self._chosen_path = self.files[self.index].path
            self._fetch()
        self._on_change()

    def choose_path(self, path: str) -> None:
        """If the file is not listed, the one that has taken its place is chosen."""
        paths = [file.path for file in self.files]
        self.choose(paths.index(path) if path in paths else self.index)

    def choose_when_listed(self, path: str) -> None:
        """Chooses a file that the next list is expected to have."""
        self._chosen_path = path

    def unfold_file(self) -> None:
        if file := self.file:
            self._unfolded_paths.add(file.path)
            self._readers.pop(file.path, None)
            self._fetch()

    def handle_event(self, event: Event, view: SessionView) -> None:
        if event.type == "reset":
            # What was asked of an engine that has gone may never be answered.
            self._view = view
            self.annotations = Annotations(view)
            self._is_listing = False
            self._is_fetching = False
            self.mark_stale()
        elif event.type == "checkpointed" and event.tree != self._last_tree:
            self._last_tree = event.tree
            self.mark_stale()
        elif event.type in _CHANGING_EVENTS:
            self.mark_stale()
        elif event.type == "comments_sent" and event.tree and view.ready:
            self.set_scope(Scope(kind="since", checkpoint=event.tree))
        elif event.type == "review_started" and view.ready:
            self.set_scope(event.scope)
        elif event.type.startswith("comment") and self.listing:
            self._arrange(self.listing)

    def catch_up(self, rows: int) -> None:
        """`rows` is how many files can be in view."""
        awaits_first_page = self._is_fetching and self.is_loading and self.is_partial
        if self._view.clock:
            self.problem = _IN_A_REPLAY
        elif self._is_stale and self._view.ready and not (self._is_listing or awaits_first_page):
            self._is_stale = False
            self._is_listing = True
            on_error = partial(self._take_list_error, self.scope)
            first = 0 if self._has_had_first_look else rows
            self._request(ListChanges(scope=self.scope, first=first), self._take_list, on_error)

    def _take_list(self, listing: ChangesListed) -> None:
        self._is_listing = False
        self.choices = listing.choices
        if listing.scope == self.scope:
            self._has_had_first_look = True
            if not listing.is_complete:
                self._is_stale = True
            if self._reaches_choice(listing):
                self.listing = listing
                self._arrange(listing)
        self._on_change()

    def _reaches_choice(self, listing: ChangesListed) -> bool:
        """Showing a list that stops short of the chosen file would move the choice."""
        if not listing.pending:
            return True
        if not listing.files or self._chosen_path == ELSEWHERE.path:
            return False
        return self._chosen_path is None or self._chosen_path <= listing.files[-1].path

    def _take_list_error(self, scope: Scope, problem: str) -> None:
        self._is_listing = False
        if scope == self.scope:
            self.problem = problem
            self.listing = None
            self.files = []
        self._on_change()

    def _arrange(self, listing: ChangesListed) -> None:
        self.files = list(listing.files)
        if not listing.pending and self.annotations.comments_elsewhere(self.files):
            self.files.append(ELSEWHERE)
        self._noted_at[ELSEWHERE.path] = None
        if self._chosen_path is None:
            self.choose(0)
        else:
            self.choose_path(self._chosen_path)

    def _fetch(self) -> None:
        file = self.file
        if file is None or self._is_fetching:
            return
        reader = self._readers.get(file.path)
        if reader and reader.versions.file == file and not self._is_rest_due(reader):
            self._readers.move_to_end(file.path)
        elif file is ELSEWHERE or self.is_folded:
            self._open(FileChangeShown(file=file))
        else:
            self._is_fetching = True
            on_reply = partial(self._take_file, file)
            on_error = partial(self._take_file_error, file)
            # A comment on a later page would seem to have lost its line.
            first_page = reader is None and not self.annotations.comment_count(file)
            self._request(ShowFileChange(file=file, first_page=first_page), on_reply, on_error)

    def _is_rest_due(self, reader: Reader) -> bool:
        """It follows the whole list, which may describe the file anew."""
        return reader.versions.is_partial and self.listing is not None and self.listing.is_complete

    def _take_file(self, file: ChangedFile, shown: FileChangeShown) -> None:
        self._is_fetching = False
        if self.file and self.file.path == file.path:
            self._open(shown.model_copy(update={"file": file}))
        self._fetch()
        self._on_change()

    def _take_file_error(self, file: ChangedFile, problem: str) -> None:
        self._take_file(file, FileChangeShown(file=file, remarks=(problem,)))

    def _open(self, shown: FileChangeShown) -> None:
        path = shown.file.path
        versions = Versions(shown)
        notes = self.annotations.notes_on(versions, self.files)
        self._noted_at[path] = self.annotations.revision
        if reader := self._readers.get(path):
            reader.set_versions(versions, notes)
        else:
            self._readers[path] = Reader(versions, notes, self.look)
        if len(self._readers) > _READERS_KEPT:
            self._readers.popitem(last=False)
