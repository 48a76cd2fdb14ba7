"""The slash commands for the project's check, the verdict and the report."""

from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.commands import SetCheck, Verify
from pilothouse.core.protocol.live import Ready
from pilothouse.core.session.rewind import stored_entries
from pilothouse.tui.commands.base import (
    SlashCommand,
    log_of,
    require_ready,
    save_new_file,
)
from pilothouse.tui.commands.parsing import split_first_word
from pilothouse.tui.render.messages import ReplyBlock
from pilothouse.tui.ui import SessionUi

_PLANS_ONLY: Final = "--plans"
_CHECK_USAGE: Final = (
    "/check COMMAND sets it, /check auto finds it in the project's files, and /check off turns it "
    f"off. /check {_PLANS_ONLY} [COMMAND] keeps a slow one for the end of plans."
)


def _check(ui: SessionUi, text: str) -> None:
    ready = require_ready(ui)
    first_word, rest = split_first_word(text)
    if not first_word:
        ui.transcript.add_notice(f"{_describe_check(ready)}\n{_CHECK_USAGE}")
    elif first_word == _PLANS_ONLY:
        ui.send(SetCheck(command=rest or _only_check(ready), plans_only=True))
    elif first_word.startswith("-"):
        raise UserError(f"There is no option {first_word}. {_CHECK_USAGE}")
    else:
        ui.send(SetCheck(command=text.strip()))


def _describe_check(ready: Ready) -> str:
    if not ready.checks:
        return "This project has no check, so a turn is checked by the tests that the model ran."
    when = "after each turn that changes code"
    if ready.checks_plans_only:
        when = "at the end of a plan, a goal or a workflow"
    commands = [f"$ {command}" for command in ready.checks]
    return "\n".join([f"The project's check runs {when}:", *commands])


def _only_check(ready: Ready) -> str:
    if len(ready.checks) != 1:
        raise UserError(f"Name the command: /check {_PLANS_ONLY} COMMAND")
    return ready.checks[0]


def _verify(ui: SessionUi, _: str) -> None:
    ui.send(Verify())


def _report(ui: SessionUi, file_name: str) -> None:
    from pilothouse.core.session.report import write_report

    log = log_of(ui)
    report = write_report(stored_entries(log) if log.exists() else ())
    if file_name:
        save_new_file(ui, file_name, [report])
    else:
        ui.transcript.add(ReplyBlock(report, finished=True))


COMMANDS: Final = {
    "check": SlashCommand("[COMMAND|auto|off]", "Show or set the project's check", _check),
    "verify": SlashCommand("", "Run the checks again, for a new verdict", _verify),
    "report": SlashCommand("[FILE]", "Show or save what was done and proved", _report),
}
