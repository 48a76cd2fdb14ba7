"""The comments on the changes and the marks on viewed files, folded from the log."""

from dataclasses import dataclass, replace

from pilothouse.core.protocol.changes import Scope
from pilothouse.core.protocol.comments import Place, Severity
from pilothouse.core.protocol.entries import LogEntry


@dataclass(frozen=True)
class Comment:
    """A comment of the person's, or a reviewer's finding."""

    id: int
    place: Place
    """Where it was made. `places.locate` says where it lies now."""
    text: str
    severity: Severity | None = None
    is_sent: bool = False

    @property
    def is_finding(self) -> bool:
        return self.severity is not None


class Comments:
    """The state of the person's review. The engine and each client fold their own."""

    def __init__(self) -> None:
        self.by_id: dict[int, Comment] = {}
        """Oldest first. One that was sent stays until it is dropped, to check the work against."""
        self.dismissed: list[Comment] = []
        """The findings that were dropped unsent. Later reviewers are told of them."""
        self.reviewed_tree = ""
        """The checkpoint from when comments were last sent, if there is one."""
        self.revision = 0
        """Goes up with each change, so that a client knows when to draw again."""
        self._scope_of_last_review: Scope | None = None
        self._viewed: dict[str, set[str]] = {}
        """Each file's viewed versions. Scopes that end at different times show different ones."""

    @property
    def waiting(self) -> list[Comment]:
        """The comments and findings that have not been sent."""
        return [comment for comment in self.by_id.values() if not comment.is_sent]

    @property
    def scope_of_findings(self) -> Scope | None:
        """The scope that shows the findings that wait, if any do."""
        has_findings = any(comment.is_finding for comment in self.waiting)
        return self._scope_of_last_review if has_findings else None

    def on_file(self, *paths: str) -> list[Comment]:
        """Give both names of a file that was renamed, and "" for comments that are on no file."""
        return [comment for comment in self.by_id.values() if comment.place.path in paths]

    def is_viewed(self, path: str, version: str) -> bool:
        return version in self._viewed.get(path, ())

    def apply(self, entry: LogEntry) -> None:
        match entry.type:
            case "comment_added":
                self.by_id.pop(entry.replaces or 0, None)
                self.by_id[entry.id] = Comment(entry.id, entry.place, entry.text, entry.severity)
            case "comment_edited":
                if comment := self.by_id.get(entry.comment):
                    self.by_id[comment.id] = replace(comment, text=entry.text, is_sent=False)
            case "comment_dropped":
                self._drop(entry.comment)
            case "comments_sent":
                for id in self.by_id.keys() & entry.comments:
                    self.by_id[id] = replace(self.by_id[id], is_sent=True)
                self.reviewed_tree = entry.tree
            case "review_started":
                self._scope_of_last_review = entry.scope
            case "file_viewed" if entry.viewed:
                self._viewed.setdefault(entry.path, set()).add(entry.version)
            case "file_viewed":
                self._viewed.pop(entry.path, None)
            case _:
                return
        self.revision += 1

    def _drop(self, id: int) -> None:
        comment = self.by_id.pop(id, None)
        if comment and comment.is_finding and not comment.is_sent:
            self.dismissed.append(comment)
