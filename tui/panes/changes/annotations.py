"""What the session knows about changed files: comments, viewed marks and the verdict."""

from collections import Counter
from collections.abc import Sequence

from pilothouse.core.protocol.changes import ChangedFile
from pilothouse.core.session.comments import Comment
from pilothouse.tui.panes.changes.notes import DiffNote, comments_on, remarks_on
from pilothouse.tui.panes.changes.verifier import VerifierFindings
from pilothouse.tui.panes.changes.versions import Versions
from pilothouse.tui.state.view import SessionView


class Annotations:
    """Answers for one file at a time, from the session's view."""

    def __init__(self, view: SessionView) -> None:
        self.comments = view.comments
        self._view = view
        self._looked_at: object = None
        self._verifier = VerifierFindings([], is_stale=False)
        self._comment_counts: Counter[str] = Counter()

    @property
    def revision(self) -> object:
        """Differs whenever any answer may."""
        proof = self._view.proof
        return self.comments, self.comments.revision, proof.verdict_at, proof.is_stale

    def is_viewed(self, file: ChangedFile) -> bool:
        return self.comments.is_viewed(file.path, file.new_version)

    def comment_count(self, file: ChangedFile) -> int:
        self._update()
        return sum(self._comment_counts[path] for path in _names_of(file))

    def verifier_marks(self, file: ChangedFile) -> list[tuple[str, str]]:
        self._update()
        return self._verifier.marks_of(file.path)

    def comments_elsewhere(self, files: Sequence[ChangedFile]) -> list[Comment]:
        """Returns those that wait to be sent, and are on none of these files."""
        waiting = self.comments.waiting
        listed = {path for file in files for path in _names_of(file)} if waiting else set()
        return [comment for comment in waiting if comment.place.path not in listed]

    def notes_on(self, versions: Versions, files: Sequence[ChangedFile]) -> list[DiffNote]:
        """A file with no path gets the comments that are on none of `files`."""
        if not versions.file.path:
            return list(comments_on(versions, self.comments_elsewhere(files)))
        self._update()
        comments = self.comments.on_file(*_names_of(versions.file))
        return [
            *remarks_on(versions),
            *self._verifier.notes_on(versions),
            *comments_on(versions, comments),
        ]

    def _update(self) -> None:
        if self._looked_at != self.revision:
            self._looked_at = self.revision
            proof = self._view.proof
            self._verifier = VerifierFindings([*proof.by_request.values()], is_stale=proof.is_stale)
            comments = self.comments.by_id.values()
            self._comment_counts = Counter(comment.place.path for comment in comments)


def _names_of(file: ChangedFile) -> list[str]:
    return [path for path in (file.path, file.old_path) if path]
