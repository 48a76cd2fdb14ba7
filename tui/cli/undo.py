"""`pilothouse undo`."""

import argparse
import asyncio
import sys
from collections.abc import Mapping
from typing import Final

from pilothouse.core.base.text import counted, printable
from pilothouse.core.engine.assembly import assemble, close_runtime
from pilothouse.core.engine.commands.undo import DOUBTS_SET_ASIDE, preview
from pilothouse.core.engine.opening import open_journal
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.questions import DOUBTS, RestoreQuestion
from pilothouse.core.session.questions import Questions
from pilothouse.core.session.store import chosen_log, folder_of
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.schema import Settings
from pilothouse.core.undo.restoring import restore, undo_of
from pilothouse.tui.cli.arguments import working_folder

NEEDS_A_PERSON: Final = 3


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    log = chosen_log(Home.find(environ).sessions, args.id, working_folder())
    return asyncio.run(_open(Launch(folder_of(log), environ, resume=log.parent.name), args))


async def _open(launch: Launch, args: argparse.Namespace) -> int:
    journal = open_journal(launch)
    runtime = assemble(launch, Settings(), journal, Questions(journal, attended=False))
    journal.watchers.append(lambda event: _say(event.text) if event.type == "notice" else None)
    try:
        return await _undo(runtime, args)
    finally:
        await close_runtime(runtime)
        journal.close()


async def _undo(runtime: Runtime, args: argparse.Namespace) -> int:
    await runtime.workspace.recorder.flush()
    plan = await undo_of(runtime.journal, store := runtime.workspace.checkpoints.store)
    question = preview(runtime, plan)
    _say(f"Undoing: {question.prompt}")
    for file in question.files:
        _say(f"  {file.effect:<8}{file.path}" + (f"  ({DOUBTS[file.doubt]})" if file.doubt else ""))
    _say(question.caveat)
    if (choice := _choice(question, args)) is None:
        _say("Nothing was changed. Add --keep-edited to leave your edits, or --all to drop them.")
        return NEEDS_A_PERSON
    done = await restore(runtime.journal, store, plan, DOUBTS_SET_ASIDE[choice])
    kept = f" Left as they are: {', '.join(done.kept)}." if done.kept else ""
    _say(f"Put back {counted(len(done.steps), 'file')}.{kept} /redo in the session reverses this.")
    return 0


def _choice(question: RestoreQuestion, args: argparse.Namespace) -> str | None:
    doubts = {file.doubt for file in question.files} - {None}
    if args.all or args.keep_edited or not doubts:
        return "restore_all" if args.all else "restore"
    if not (sys.stdin and sys.stdin.isatty()):
        return None if "edited" in doubts else "restore"
    print(
        "[k]eep the marked files and put back the rest, put back [a]ll, or [c]ancel? ",
        end="",
        flush=True,
    )
    return {"k": "restore", "a": "restore_all"}.get(sys.stdin.readline().strip().lower()[:1])


def _say(text: str) -> None:
    print(printable(text))
