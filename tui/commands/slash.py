"""The table of all slash commands, and the running of one that was typed."""

from functools import partial
from typing import Final

from pilothouse.core.base.debug_log import report_bug
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.spelling import HOW_TO_SEND_ANYWAY, is_meant_as_command, suggestion
from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.commands import Submit
from pilothouse.tui.commands import (
    agents,
    compaction,
    cost,
    display,
    jobs,
    landing,
    plans,
    proof,
    retry,
    safety,
    sessions,
    setup,
    shipping,
    side_question,
    worktrees,
)
from pilothouse.tui.commands.base import SlashCommand
from pilothouse.tui.commands.help import open_palette, show_help
from pilothouse.tui.commands.parsing import split_first_word
from pilothouse.tui.ui import SessionUi

_LONGEST_PURPOSE: Final = 100


def _help(ui: SessionUi, _: str) -> None:
    show_help(ui, available_commands(ui))


def _palette(ui: SessionUi, _: str) -> None:
    open_palette(ui, available_commands(ui))


# Help and the palette list them in this order.
COMMANDS: Final[dict[str, SlashCommand]] = {
    "help": SlashCommand("", "List the commands and keys", _help),
    "palette": SlashCommand("", "Search the commands", _palette),
    **setup.COMMANDS,
    **plans.COMMANDS,
    **proof.COMMANDS,
    **shipping.COMMANDS,
    **landing.COMMANDS,
    **safety.COMMANDS,
    **agents.COMMANDS,
    **jobs.COMMANDS,
    **retry.COMMANDS,
    **compaction.COMMANDS,
    **side_question.COMMANDS,
    **cost.COMMANDS,
    **display.COMMANDS,
    **sessions.COMMANDS,
    **worktrees.COMMANDS,
}


def available_commands(ui: SessionUi) -> dict[str, SlashCommand]:
    """Returns our commands and the person's custom ones, none of which replaces one of ours."""
    commands = dict(COMMANDS)
    for name, (arguments, purpose) in _custom_commands(ui).items():
        listed_name = f"my:{name}" if name in COMMANDS else name
        run = partial(_send_custom_command, name)
        commands[listed_name] = SlashCommand(arguments, one_line(purpose, _LONGEST_PURPOSE), run)
    return commands


def is_custom_command(ui: SessionUi, text: str) -> bool:
    word, _ = split_first_word(text)
    name = word.removeprefix("/")
    return name in _custom_commands(ui) and name not in COMMANDS


def run_slash_command(ui: SessionUi, text: str) -> bool:
    """Returns False if the command failed. The transcript then says why."""
    word, arguments = split_first_word(text)
    try:
        _run(ui, word, arguments, text)
    except UserError as error:
        problem = str(error)
    except Exception as error:  # noqa: BLE001
        # One command's bug must not close the workbench.
        problem = report_bug(error, f"the command {word}")
    else:
        return True
    ui.transcript.add_notice(problem, "error")
    return False


def _run(ui: SessionUi, word: str, arguments: str, text: str) -> None:
    commands = available_commands(ui)
    name = word.removeprefix("/").lower()
    if name in commands:
        if f"my:{name}" in commands:
            ui.transcript.add_notice(f"This is Pilothouse's /{name}. Yours is /my:{name}.")
        commands[name].run(ui, arguments)
    elif is_meant_as_command(name, arguments, commands):
        hint = suggestion(f"/{name}", [f"/{known}" for known in commands], "/help lists them.")
        raise UserError(f"There is no command /{name}. {hint} {HOW_TO_SEND_ANYWAY}")
    else:
        # A path or a route, such as `/etc/hosts`, goes to the model like any other text.
        ui.send(Submit(text=text))


def _custom_commands(ui: SessionUi) -> dict[str, tuple[str, str]]:
    return ui.view.ready.commands if ui.view and ui.view.ready else {}


def _send_custom_command(name: str, ui: SessionUi, arguments: str) -> None:
    """The engine expands it."""
    ui.send(Submit(text=f"/{name} {arguments}"))
