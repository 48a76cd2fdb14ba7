"""The dialog of `/pr`: where the branch would go, and the title and body to edit."""

from collections.abc import Callable
from functools import partial

from pilothouse.core.base.text import counted
from pilothouse.core.protocol import shipping
from pilothouse.tui.dialogs.shipping import ShipDialog, draw_warnings
from pilothouse.tui.dialogs.text_box import TextBox
from pilothouse.tui.render.lines import Line, span, wrap
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.ui import SessionUi


class PullRequestDialog(ShipDialog):
    """A pull request, before anything is pushed."""

    def __init__(self, ui: SessionUi, drafted: shipping.PullRequestDrafted) -> None:
        title, body = _title_and_body(drafted.kept.text or f"{drafted.title}\n\n{drafted.body}")
        self._branch_box = TextBox("New branch", drafted.branch, is_one_line=True)
        self._title_box = TextBox("Title", title, is_one_line=True)
        self._body_box = TextBox("Body", body)
        boxes = [self._title_box, self._body_box]
        if drafted.is_new_branch and drafted.remote:
            boxes.insert(0, self._branch_box)
        super().__init__(ui, "Pull request", boxes, drafted.kept)
        self._drafted = drafted
        self.box = boxes[0]
        self.frame.add_class("tall")
        if self.is_edited:
            self._body_box.set_title("Body · yours, from last time")

    @property
    def text(self) -> str:
        return f"{self._title_box.text}\n\n{self._body_box.text}"

    def set_text(self, text: str) -> None:
        title, body = _title_and_body(text)
        self._title_box.replace_all(title)
        self._body_box.replace_all(body)

    def actions(self) -> dict[str, tuple[str, Callable[[], object]]]:
        drafted = self._drafted
        actions: dict[str, tuple[str, Callable[[], object]]] = {}
        if drafted.action == "open":
            actions["ctrl+s"] = ("push and open", self._open)
            actions["ctrl+t"] = ("as a draft", partial(self._open, as_draft=True))
        elif drafted.action == "push":
            actions["ctrl+s"] = ("push" if drafted.existing else "push and copy", self._open)
        actions["ctrl+y"] = ("copy", self._copy)
        actions["tab"] = ("next", partial(self._step, 1))
        actions["shift+tab"] = ("", partial(self._step, -1))
        if self.box and self.box.is_one_line:
            actions["enter"] = ("", partial(self._step, 1))
        if self.is_edited:
            actions["ctrl+r"] = ("redraft", self._redraft)
        return actions

    def after_success(self, shipped: shipping.Shipped) -> None:
        if shipped.is_left_to_person:
            self._copy()

    def _open(self, *, as_draft: bool = False) -> None:
        command = shipping.OpenPullRequest(
            title=self._title_box.text,
            body=self._body_box.text,
            branch=self._branch_box.text.strip(),
            base=self._drafted.base,
            head=self._drafted.head,
            as_draft=as_draft,
        )
        self.ship(command, "Pushing…")

    def _copy(self) -> None:
        self.ui.copy(self.text)

    def _redraft(self) -> None:
        self.set_text(f"{self._drafted.title}\n\n{self._drafted.body}")
        self._body_box.set_title(f"Body · {self.ui.keymap.label('undo')} brings yours back")

    def _step(self, step: int) -> None:
        index = self.boxes.index(self.box) if self.box else 0
        self.focus_box(self.boxes[(index + step) % len(self.boxes)])

    def draw_above(self, width: int, palette: Palette) -> list[Line]:
        drafted = self._drafted
        commits = counted(drafted.commit_count, "commit")
        route = f"{commits} to merge into {drafted.base}."
        if drafted.remote:
            source = "a new branch" if drafted.is_new_branch else drafted.branch
            route += f" This pushes {source} to {drafted.remote}."
        warnings = list(drafted.warnings)
        if drafted.existing:
            warnings.insert(0, f"A push adds to {drafted.existing}, which keeps its own text.")
        return wrap([span(route, palette.text)], width) + draw_warnings(warnings, width, palette)


def _title_and_body(text: str) -> tuple[str, str]:
    title, _, body = text.partition("\n")
    return title, body.lstrip("\n")
