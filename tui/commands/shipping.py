"""The slash commands that commit the work and open a pull request."""

from typing import Final

from pilothouse.core.protocol.shipping import DraftPullRequest, PullRequestDrafted
from pilothouse.tui.commands.base import SlashCommand
from pilothouse.tui.ui import SessionUi

_LONGEST_WAIT_SECONDS: Final = 15.0


def _commit(ui: SessionUi, text: str) -> None:
    from pilothouse.tui.dialogs.commit import open_commit, open_commit_for_each_task

    if text.strip().lower() == "tasks":
        open_commit_for_each_task(ui)
    else:
        open_commit(ui, text.strip())


def _pull_request(ui: SessionUi, base: str) -> None:
    from pilothouse.tui.dialogs.pull_request import PullRequestDialog

    def show(drafted: PullRequestDrafted) -> None:
        ui.clear_toasts()
        ui.show_dialog(PullRequestDialog(ui, drafted))

    ui.show_toast("Looking at the branch…", _LONGEST_WAIT_SECONDS)  # gh may be slow.
    ui.request(DraftPullRequest(base=base), show, lambda _: ui.clear_toasts())


COMMANDS: Final = {
    "commit": SlashCommand("[tasks|TASK]", "Choose files, edit a message and commit", _commit),
    "pr": SlashCommand("[BASE]", "Edit a pull request, then push and open it", _pull_request),
}
