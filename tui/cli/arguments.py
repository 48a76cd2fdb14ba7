"""Reads the command line."""

import argparse
import difflib
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Final, NoReturn

from pilothouse.core.base.errors import UserError
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.cli.options import COMMANDS, add_options

_SETTINGS: Final = (
    "model",
    "base_url",
    "context_window",
    "fallback_model",
    "tool_calls",
    *(f"max_{resource}" for resource in ("steps", "tool_calls", "tokens", "cost", "time")),
    "mode",
    "approval",
    "theme",
    "baseline",
    "allow",
    "deny",
    "sandbox",
)
_ALSO_WORDS: Final = ("stop", "attach", "replay", "schema", "completion", "doctor")
_TAKES: Final = {
    None: "[PROMPT] [OPTIONS]\n       pilothouse COMMAND [--help]",
    "run": "[PROMPT] [OPTIONS]",
    "goal": "TEXT --until COMMAND [OPTIONS]",
    "workflow": "run|add FILE [OPTIONS]",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See: {self.prog} --help")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    command = _command_in(argv)
    listing = "\n".join(f"  {name:<12}{purpose}" for name, purpose in COMMANDS.items())
    purpose = f"Open the workbench in the current folder.\n\ncommands:\n{listing}"
    takes = _TAKES.get(command)
    parser = _Parser(
        prog=f"pilothouse {command or ''}".strip(),
        usage=takes and f"%(prog)s {takes}",
        description=COMMANDS[command] if command else purpose,
        epilog=None if command else "New here? Try pilothouse demo, which needs no key.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(command=command, version=False, debug=False)
    add_options(parser, command)
    return parser.parse_intermixed_args(argv[1:] if command else argv)


def _command_in(argv: Sequence[str]) -> str | None:
    """A first word that is no command starts a prompt, and so does `stop the timer on exit`."""
    if argv and argv[0] in COMMANDS:
        words = list(takewhile(lambda word: word[:1] != "-", argv[1:]))
        if argv[0] == "plan":
            return None if words[:1] not in ([], ["check"]) else "plan"
        return None if argv[0] in _ALSO_WORDS and len(words) > 1 else argv[0]
    if len(argv) == 1 and " " not in argv[0] and argv[0][:1] != "-":
        for near in difflib.get_close_matches(argv[0], COMMANDS, n=1, cutoff=0.8):
            raise UserError(f"There is no command {argv[0]!r}. Did you mean {near}?")
    return None


def options_from(args: argparse.Namespace) -> dict[str, object]:
    return {name: vars(args)[name] for name in _SETTINGS if vars(args).get(name) is not None}


def working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise UserError("The current folder no longer exists. Change to another.") from None


def launch_from(args: argparse.Namespace, environ: Mapping[str, str], *, attended: bool) -> Launch:
    if args.latest and args.resume:
        raise UserError("--continue and --resume each choose a session. Give only one of them.")
    if args.resume == "":
        raise UserError("--resume needs a session's id. List them with: pilothouse sessions")
    return Launch(
        cwd=working_folder(),
        environ=environ,
        options=options_from(args),
        resume=args.resume,
        latest=args.latest,
        attended=attended,
        approve_plan=args.approve_plan,
        plan=args.plan,
        trust=args.trust,
        debug=args.debug,
    )
