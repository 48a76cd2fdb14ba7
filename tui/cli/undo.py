"""`pilothouse undo`: puts back the files of a session's last turn, of one task, or one file."""

import argparse
import asyncio
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Final

from pilothouse.core.base.text import counted, printable
from pilothouse.core.engine.offline_undo import OfflineUndo, UndoRequest, open_offline_undo
from pilothouse.core.protocol.questions import DOUBT_DESCRIPTIONS
from pilothouse.core.session.store import choose_log, starting_folder
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.undo.restorations import Choice
from pilothouse.core.undo.transaction import TransactionFailed
from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.arguments import working_folder

_ANSWERS: Final[dict[Choice, tuple[str, str]]] = {
    "restore": ("k", "[k]eep the marked files and put back the rest"),
    "merge": ("m", "[m]erge, taking out only the agent's lines"),
    "restore_all": ("a", "put back [a]ll"),
}
_OPTIONS: Final[dict[Choice, str]] = {
    "restore": "--keep-edited to leave the marked files",
    "merge": "--merge to take out only the agent's lines",
    "restore_all": "--all to put back the marked files too",
}


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    log = choose_log(Home.find(environ).sessions, args.id, working_folder())
    launch = Launch(starting_folder(log), environ, resume=log.parent.name)
    paths = [working_folder() / name for name in args.file or ()]
    request = UndoRequest(_choice_in_options(args), args.task, paths)
    try:
        return asyncio.run(_undo(launch, request))
    except TransactionFailed as failure:
        print(printable(f"The undo failed. {failure}"), file=sys.stderr)
        return exit_codes.FAILED


def _choice_in_options(args: argparse.Namespace) -> Choice | None:
    if args.all:
        return "restore_all"
    if args.merge:
        return "merge"
    if args.keep_edited:
        return "restore"
    return None


async def _undo(launch: Launch, request: UndoRequest) -> int:
    async with open_offline_undo(launch, request, _print) as undo:
        _print_preview(undo)
        can_ask = sys.stdin is not None and sys.stdin.isatty()
        choice = undo.decide(request.choice, partial(_ask, undo.choices) if can_ask else None)
        restored = await undo.restore(choice) if choice else None
        if restored is None or not restored.steps:
            options = [_OPTIONS[other] for other in undo.choices if other != choice]
            advice = f" Add {', or '.join(options)}." if options else ""
            _print(f"Nothing was changed.{advice}")
            return exit_codes.NEEDS_APPROVAL

        summary = f"Put back {counted(len(restored.steps), 'file')}."
        if restored.kept:
            summary += f" Left as they are: {', '.join(restored.kept)}."
        _print(f"{summary} /redo in the session reverses this.")
        return exit_codes.DONE


def _print_preview(undo: OfflineUndo) -> None:
    _print(f"Undoing: {undo.subject}")
    for file in undo.files:
        doubt = f"  ({DOUBT_DESCRIPTIONS[file.doubt]})" if file.doubt else ""
        _print(f"  {file.effect:<8}{file.path}{doubt}")
    _print(undo.caveat)


def _ask(choices: Sequence[Choice]) -> Choice | None:
    offers = ", ".join(_ANSWERS[choice][1] for choice in choices)
    print(f"{offers}, or [c]ancel? ", end="", flush=True)
    letter = sys.stdin.readline().strip().lower()[:1]
    return next((choice for choice in choices if _ANSWERS[choice][0] == letter), None)


def _print(text: str) -> None:
    print(printable(text))
