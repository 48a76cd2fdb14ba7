"""`/worktree`: starts a session in a worktree of its own, and shows, opens or removes that."""

from dataclasses import replace
from functools import partial
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.worktrees import RemoveWorktree
from pilothouse.core.session.worktree_record import WorktreeRecord, read_worktree_record
from pilothouse.tui.commands.base import (
    SlashCommand,
    launch_for_new_session,
    log_of,
    require_ready,
)
from pilothouse.tui.dialogs.picker import Picker
from pilothouse.tui.dialogs.search_menu import MenuItem
from pilothouse.tui.render.listings import facts_block
from pilothouse.tui.terminal.editor import open_folder
from pilothouse.tui.ui import SessionUi


def _worktree(ui: SessionUi, words: str) -> None:
    action = words.strip()
    if not action:
        action = "show" if require_ready(ui).worktree else "new"
    if action not in _ACTIONS:
        raise UserError("/worktree takes new, open, copy or remove. Send your message afterwards.")
    _ACTIONS[action](ui)


def _new(ui: SessionUi) -> None:
    from pilothouse.core.worktrees.making import require_commit

    launch = launch_for_new_session(ui)
    # Found out here, where the error can be shown in a session that works.
    require_commit(launch.cwd, launch.environ)
    ui.show_session(replace(launch, worktree=True))


def _show(ui: SessionUi) -> None:
    record = _require_record(ui)
    facts = {
        "Path": str(record.path),
        "Branch": require_ready(ui).branch or record.branch,
        "Made from": str(record.origin),
        "Next": "/worktree open, /worktree copy, /land",
    }
    ui.transcript.add(facts_block("Worktree", facts))


def _open(ui: SessionUi) -> None:
    open_folder(ui.prompt.app, _require_record(ui).path)


def _copy(ui: SessionUi) -> None:
    ui.copy(str(_require_record(ui).path))


def _remove(ui: SessionUi) -> None:
    record = _require_record(ui)
    remove = partial(_remove_and_leave, ui)
    items = [
        MenuItem("Keep it", "", lambda: None),
        MenuItem("Remove it if all its work has landed", "", partial(remove, force=False)),
        MenuItem("Remove it, and lose what has not landed", "no undo", partial(remove, force=True)),
    ]
    ui.show_dialog(Picker(f"Remove the worktree and {record.branch}?", items))


def _remove_and_leave(ui: SessionUi, *, force: bool) -> None:
    launch = launch_for_new_session(ui)
    notice = "The worktree is removed. This is a new session in the project."
    ui.request(RemoveWorktree(force=force), lambda _: ui.switch_session(launch, notice))


def _require_record(ui: SessionUi) -> WorktreeRecord:
    record = read_worktree_record(log_of(ui).parent)
    if record is None:
        raise UserError("This session has no worktree. /worktree new starts one that has.")
    return record


_ACTIONS: Final = {"new": _new, "show": _show, "open": _open, "copy": _copy, "remove": _remove}
COMMANDS: Final = {
    "worktree": SlashCommand(
        "[new|open|copy|remove]", "Start a session in its own worktree, or show it", _worktree
    ),
}
