"""The slash commands that commit the work and open a pull request."""

from typing import Final

from pilothouse.core.protocol.shipping import DraftPullRequest
from pilothouse.tui.commands.base import SlashCommand
from pilothouse.tui.ui import SessionUi


def _commit(ui: SessionUi, text: str) -> None:
    from pilothouse.tui.dialogs.commit import open_commit, open_commit_for_each_task

    if text.strip().lower() == "tasks":
        open_commit_for_each_task(ui)
    else:
        open_commit(ui, text.strip())


def _pull_request(ui: SessionUi, base: str) -> None:
    from pilothouse.tui.dialogs.pull_request import PullRequestDialog

    ui.request(
        DraftPullRequest(base=base), lambda drafted: ui.show_dialog(PullRequestDialog(ui, drafted))
    )


COMMANDS: Final = {
    "commit": SlashCommand("[tasks|TASK]", "Choose files, edit a message and commit", _commit),
    "pr": SlashCommand("[BASE]", "Edit a pull request, then push and open it", _pull_request),
}
