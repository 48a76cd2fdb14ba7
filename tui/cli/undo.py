"""`pilothouse undo`: puts back the files that a session's last turn changed."""

import argparse
import asyncio
import sys
from collections.abc import Mapping
from typing import Final

from pilothouse.core.base.text import counted, printable
from pilothouse.core.engine.offline_undo import OfflineUndo, UndoChoice, open_offline_undo
from pilothouse.core.protocol.questions import DOUBT_DESCRIPTIONS
from pilothouse.core.session.store import choose_log, starting_folder
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.arguments import working_folder

_QUESTION: Final = "[k]eep the marked files and put back the rest, put back [a]ll, or [c]ancel? "
_CHOICE_BY_LETTER: Final[dict[str, UndoChoice]] = {"k": "restore", "a": "restore_all"}
_NOT_UNDONE: Final = (
    "Nothing was changed. Add --keep-edited to leave your edits, or --all to drop them."
)


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    log = choose_log(Home.find(environ).sessions, args.id, working_folder())
    launch = Launch(starting_folder(log), environ, resume=log.parent.name)
    return asyncio.run(_undo(launch, _choice_in_options(args)))


def _choice_in_options(args: argparse.Namespace) -> UndoChoice | None:
    if args.all:
        return "restore_all"
    if args.keep_edited:
        return "restore"
    return None


async def _undo(launch: Launch, given: UndoChoice | None) -> int:
    async with open_offline_undo(launch, _print) as undo:
        _print_preview(undo)
        can_ask = sys.stdin is not None and sys.stdin.isatty()
        choice = undo.decide(given, _ask if can_ask else None)
        if choice == "cancel":
            _print(_NOT_UNDONE)
            return exit_codes.NEEDS_APPROVAL

        restored = await undo.restore(choice)
        summary = f"Put back {counted(len(restored.steps), 'file')}."
        if restored.kept:
            summary += f" Left as they are: {', '.join(restored.kept)}."
        _print(f"{summary} /redo in the session reverses this.")
        return exit_codes.DONE


def _print_preview(undo: OfflineUndo) -> None:
    _print(f"Undoing: {undo.prompt}")
    for file in undo.files:
        doubt = f"  ({DOUBT_DESCRIPTIONS[file.doubt]})" if file.doubt else ""
        _print(f"  {file.effect:<8}{file.path}{doubt}")
    _print(undo.caveat)


def _ask() -> UndoChoice:
    print(_QUESTION, end="", flush=True)
    letter = sys.stdin.readline().strip().lower()[:1]
    return _CHOICE_BY_LETTER.get(letter, "cancel")


def _print(text: str) -> None:
    print(printable(text))
