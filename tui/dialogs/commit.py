"""The dialog of `/commit`: the verdict, the files to choose from, and the message.

It opens at once with a plain message. The model's takes its place only if the person has not
edited it, or has asked for it. With one commit for each task, each task gets a dialog in turn.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Final

from textual import events

from pilothouse.core.base.text import one_line
from pilothouse.core.protocol import shipping
from pilothouse.core.protocol.proof import Proof
from pilothouse.core.session.proof_words import is_exempt, verdict_mark
from pilothouse.tui.dialogs.commit_files import CommitFiles
from pilothouse.tui.dialogs.shipping import ShipDialog, draw_warnings
from pilothouse.tui.dialogs.text_box import TextBox
from pilothouse.tui.render.lines import Line, fit, span
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.render.verdict import verdict_tone
from pilothouse.tui.ui import SessionUi

_MOST_FILE_ROWS: Final = 12
_ROWS_FOR_THE_REST: Final = 13
_ROWS_FOR_A_PROBLEM: Final = 5
_FEWEST_FILE_ROWS: Final = 3


def open_commit(ui: SessionUi, task: str = "", later_tasks: Sequence[str] = ()) -> None:
    def show(drafted: shipping.CommitDrafted) -> None:
        ui.show_dialog(CommitDialog(ui, drafted, later_tasks))

    ui.request(shipping.DraftCommit(task=task), show)


def open_commit_for_each_task(ui: SessionUi) -> None:
    def start(drafted: shipping.CommitDrafted) -> None:
        if drafted.tasks:
            _open_in_turn(ui, list(drafted.tasks))
        else:
            ui.transcript.add_notice("No task's changes can be committed apart. Use /commit.")

    ui.request(shipping.DraftCommit(), start)


def _open_in_turn(ui: SessionUi, tasks: Sequence[str]) -> None:
    """Opens the dialog of the first task, if there is one. It leads on to the others."""
    if tasks:
        open_commit(ui, tasks[0], tasks[1:])


class CommitDialog(ShipDialog):
    """One commit, before it is made."""

    def __init__(
        self, ui: SessionUi, drafted: shipping.CommitDrafted, later_tasks: Sequence[str]
    ) -> None:
        self._message = TextBox("Message", drafted.kept.text or drafted.message)
        super().__init__(ui, _heading(drafted, len(later_tasks)), [self._message], drafted.kept)
        self._drafted = drafted
        self._later_tasks = later_tasks
        self._files = CommitFiles(drafted.files, drafted.task)
        self._drafted_for: dict[str, shipping.Portion] = {}
        self._drafts_asked = 0
        self._is_drafting = False
        self.box = self._message if self._files.chosen or drafted.operation else None

    def on_mount(self) -> None:
        self._message.move_cursor((0, len(self._message.document[0])))
        if self.is_edited:
            self._remark("yours, from last time")
        self._draft_if_outdated()

    @property
    def text(self) -> str:
        return self._message.text

    def set_text(self, text: str) -> None:
        self._message.replace_all(text)

    def actions(self) -> dict[str, tuple[str, Callable[[], object]]]:
        actions: dict[str, tuple[str, Callable[[], object]]] = {
            "ctrl+s": ("commit", self._commit),
            "tab": ("files" if self.box else "message", self._switch_part),
            "shift+tab": ("", self._switch_part),
        }
        if self.box is None:
            actions["space"] = ("choose", self._files.cycle)
            actions["a"] = ("all", self._files.toggle_all)
            actions["enter"] = ("", self._switch_part)
        actions["ctrl+r"] = ("redraft", self._draft)
        if self._later_tasks:
            actions["ctrl+n"] = ("skip task", self._skip)
        elif len(self._drafted.tasks) > 1 and not self._drafted.task:
            actions["ctrl+t"] = ("task by task", self._split)
        return actions

    def press_outside_fields(self, event: events.Key) -> None:
        self._files.move(event.key)

    def close(self) -> None:
        self._stop_drafting()
        super().close()

    def after_success(self, shipped: shipping.Shipped) -> None:
        _open_in_turn(self.ui, self._later_tasks)

    def after_failure(self) -> None:
        """A hook may have changed the files."""
        self.ui.request(shipping.DraftCommit(task=self._drafted.task), self._take_newer_list)

    def _take_newer_list(self, drafted: shipping.CommitDrafted) -> None:
        self._drafted = drafted
        self._files.refresh(drafted.files)
        self.redraw()

    def _commit(self) -> None:
        self._stop_drafting()
        files = self._files.chosen
        self.ship(
            shipping.Commit(message=self.text, files=files, task=self._drafted.task), "Committing…"
        )

    def _switch_part(self) -> None:
        self.focus_box(None if self.box else self._message)
        if self.box:
            self._draft_if_outdated()

    def _split(self) -> None:
        self.close()
        _open_in_turn(self.ui, list(self._drafted.tasks))

    def _skip(self) -> None:
        self.close()
        _open_in_turn(self.ui, self._later_tasks)

    def _draft_if_outdated(self) -> None:
        chosen = self._files.chosen
        is_ours = not (self.is_edited or self._drafted.operation)
        if is_ours and chosen and chosen != self._drafted_for:
            self._draft()

    def _draft(self) -> None:
        self._stop_drafting()
        self._is_drafting = True
        self._drafted_for = self._files.chosen
        self._remark("the model is drafting one…")
        command = shipping.DraftMessage(files=self._drafted_for, task=self._drafted.task)
        take = partial(self._take_draft, self._drafts_asked, self.text)
        self.ui.request(
            command, take, lambda problem: take(shipping.MessageDrafted(problem=problem))
        )

    def _stop_drafting(self) -> None:
        self._drafts_asked += 1
        if self._is_drafting:
            self._is_drafting = False
            self._remark("")
            self.ui.send(shipping.StopShipping())

    def _take_draft(self, number: int, text_then: str, reply: shipping.MessageDrafted) -> None:
        if number != self._drafts_asked:
            return
        self._is_drafting = False
        if reply.problem:
            self._remark(f"not drafted: {reply.problem}")
        elif self.text != text_then:
            self._remark("")
        else:
            self.set_text(reply.message)
            undo = f"; {self.ui.keymap.label('undo')} brings yours back" if self.is_edited else ""
            self._remark(f"drafted by the model{undo}")

    def _remark(self, text: str) -> None:
        self._message.set_title(f"Message · {one_line(text)}" if text else "Message")

    def draw_above(self, width: int, palette: Palette) -> list[Line]:
        lines = []
        if task := self._drafted.task:
            title = f"{task} {self._drafted.tasks.get(task, '')}"
            lines.append(fit([span(title, palette.strong)], width))
        lines += self._draw_verdict(width, palette)
        lines += draw_warnings(self._drafted.warnings, width, palette)
        room = self.app.size.height - _ROWS_FOR_THE_REST - len(lines)
        if self.problem:
            room -= _ROWS_FOR_A_PROBLEM
        rows = max(_FEWEST_FILE_ROWS, min(_MOST_FILE_ROWS, room))
        return lines + self._files.draw(rows, width, palette, has_keys=self.box is None)

    def _draw_verdict(self, width: int, palette: Palette) -> list[Line]:
        proof = self._drafted.proof
        if proof is None:
            return [fit([span("○ No verdict yet. /verify runs the checks.", palette.muted)], width)]
        if is_exempt(proof):
            unchecked = "○ The last request changed only documents. /verify runs the checks."
            return [fit([span(unchecked, palette.muted)], width)]
        if self._drafted.is_stale:
            stale = f"Files have changed since the verdict ({proof.headline}). /verify renews it."
            return draw_warnings([stale], width, palette)
        style = palette.named(verdict_tone(proof))
        about = "" if self._is_all_in(proof) else "last request: "
        # The summary opens with the size of the request, which need not be that of the commit.
        _, _, findings = proof.summary.partition(" · ")
        summary = f"{self._files.chosen_size} · {about}{findings or proof.headline}"
        lines = [fit([span(f"{verdict_mark(proof)} {summary}", style)], width)]
        if doubts := [*proof.reasons, *(caution.text for caution in proof.cautions)]:
            lines.append(fit([span(f"  ! {doubts[0]}", palette.warning)], width))
        if self._files.is_partial and proof.checks:
            scope = "  The checks ran on the whole tree, and this commit is a part of it."
            lines.append(fit([span(scope, palette.muted)], width))
        return lines

    def _is_all_in(self, proof: Proof) -> bool:
        """A verdict is about one request, and a commit may hold the work of several."""
        if proof.file_count > len(proof.files):
            return True
        paths = {path for file in proof.files for path in (file.path, file.old_path)}
        return paths.issuperset(self._files.chosen)


def _heading(drafted: shipping.CommitDrafted, later_count: int) -> str:
    subject = f"Commit the {drafted.operation}" if drafted.operation else "Commit"
    heading = f"{subject} to {drafted.branch}" if drafted.branch else subject
    return f"{heading} · {later_count} more to come" if later_count else heading
