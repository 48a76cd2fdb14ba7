"""Reads the command line: which command it names, and the launch that its options ask for."""

import argparse
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Final, NoReturn

from pilothouse.core.base.durations import parse_duration
from pilothouse.core.base.errors import UserError
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.cli import claude_words
from pilothouse.tui.cli.claude_options import with_claude_options
from pilothouse.tui.cli.options import COMMANDS, add_options

_SETTING_OPTIONS: Final = (
    "model",
    "base_url",
    "context_window",
    "fallback_model",
    "tool_calls",
    "small_prompt",
    "max_steps",
    "max_tool_calls",
    "max_tokens",
    "max_cost",
    "max_time",
    "mode",
    "approval",
    "theme",
    "baseline",
    "plan_workers",
    "check",
    "require",
    "allow",
    "deny",
    "sandbox",
    "plugin_dir",
    "append_system_prompt",
)
"""The options that override the setting of the same name."""
_ONE_ARGUMENT_COMMANDS: Final = (
    "stop",
    "land",
    "attach",
    "replay",
    "schema",
    "completion",
    "doctor",
    "verify",
    "review",
    "login",
    "logout",
)
"""These take one word at most. With more, as in `stop the timer on exit`, they start a prompt."""
_NO_ARGUMENT_COMMANDS: Final = ("acp", "board", "usage", "clean")
"""With any word after it, as in `clean up the imports`, one of these starts a prompt."""
_SHORTEST_KEY: Final = 16
_TYPO_SIMILARITY: Final = 0.8
_USAGES: Final = {
    None: "%(prog)s [PROMPT] [OPTIONS]\n       pilothouse COMMAND [--help]",
    "run": "%(prog)s [PROMPT] [OPTIONS]",
    "goal": "%(prog)s TEXT --until COMMAND [OPTIONS]",
    "workflow": "%(prog)s run|add FILE [OPTIONS]",
}


class _Parser(argparse.ArgumentParser):
    """Raises bad usage as a one-line `UserError`, where argparse would print and exit."""

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See: {self.prog} --help")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Returns the arguments. Their `command` is None for the workbench."""
    command = _command_in(argv)
    words = list(argv[1:] if command else argv)
    if command is None and claude_words.asks_to_print(words):
        command = "run"
    parser = _command_parser(command) if command else _workbench_parser()
    parser.set_defaults(command=command, version=False, debug=False)
    add_options(parser, command)
    if command in (None, "run"):
        return _parse_with_prompt(parser, words, has_screen=command is None)
    return parser.parse_intermixed_args(words)


def _parse_with_prompt(
    parser: _Parser, words: list[str], *, has_screen: bool
) -> argparse.Namespace:
    # Some versions of argparse lose the `--` when options and other words are intermixed.
    end = words.index("--") if "--" in words else len(words)
    options = words[:end]
    claude_words.reject_missing_flags(options)
    if has_screen and any(word.partition("=")[0] == "--output-format" for word in options):
        raise UserError("--output-format is for a run with no screen. Add -p.")
    args = parser.parse_intermixed_args(claude_words.with_one_value_each(options))
    args.prompt = [*args.prompt, *words[end + 1 :]]
    return args


def _workbench_parser() -> _Parser:
    listing = "\n".join(f"  {name:<12}{purpose}" for name, purpose in COMMANDS.items())
    return _Parser(
        prog="pilothouse",
        usage=_USAGES[None],
        description=f"Open the workbench in the current folder.\n\ncommands:\n{listing}",
        epilog="New here? Try pilothouse demo, which needs no key.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def _command_parser(command: str) -> _Parser:
    return _Parser(
        prog=f"pilothouse {command}",
        usage=_USAGES.get(command),
        description=COMMANDS[command],
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def _command_in(argv: Sequence[str]) -> str | None:
    """Returns the command that the first word names, or None if that word starts a prompt."""
    if not argv:
        return None
    first = argv[0]
    if first not in COMMANDS:
        is_lone_word = len(argv) == 1 and " " not in first and not first.startswith("-")
        if is_lone_word:
            _reject_mistyped_command(first)
        return None

    words_after = list(takewhile(lambda word: not word.startswith("-"), argv[1:]))
    if first == "plan" and words_after and words_after[0] != "check":
        return None
    if first == "login" and _looks_like_login_with_key(words_after):
        return first
    if first in _NO_ARGUMENT_COMMANDS and words_after:
        return None
    if first in _ONE_ARGUMENT_COMMANDS and len(words_after) > 1:
        return None
    return first


def _looks_like_login_with_key(words: Sequence[str]) -> bool:
    """As a prompt, `login openai KEY` would send the key to a model."""
    match words:
        case [_provider, word]:
            return len(word) >= _SHORTEST_KEY and not word.isalpha()
        case _:
            return False


def _reject_mistyped_command(word: str) -> None:
    import difflib  # Late, for a quick start.

    if similar := difflib.get_close_matches(word, COMMANDS, n=1, cutoff=_TYPO_SIMILARITY):
        raise UserError(f"There is no command {word!r}. Did you mean {similar[0]}?")


def options_from(args: argparse.Namespace, environ: Mapping[str, str]) -> dict[str, object]:
    """Returns the settings that the command line gives."""
    given = vars(args)
    options = {name: given[name] for name in _SETTING_OPTIONS if given.get(name) is not None}
    return with_claude_options(options, args, environ)


def timeout_from(args: argparse.Namespace) -> float | None:
    """Returns the seconds of `--timeout`, if it is given."""
    if not args.timeout:
        return None
    seconds = parse_duration(args.timeout)
    if seconds is None:
        raise UserError(f"--timeout cannot be {args.timeout!r}. Write it like 90s or 30m.")
    return seconds


def working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise UserError("The current folder no longer exists. Change to another.") from None


def launch_from(args: argparse.Namespace, environ: Mapping[str, str], *, attended: bool) -> Launch:
    """Returns the launch for a command that takes the session options."""
    if args.latest and args.resume:
        raise UserError("--continue and --resume each choose a session. Give only one of them.")
    if args.resume == "":
        raise UserError("--resume needs a session's id. List them with: pilothouse sessions")
    return Launch(
        cwd=working_folder(),
        environ=environ,
        options=options_from(args, environ),
        resume=args.resume,
        latest=args.latest,
        attended=attended,
        approve_plan=args.approve_plan,
        plan=args.plan,
        trust=args.trust,
        worktree=args.worktree,
        debug=args.debug,
        keep_jobs=vars(args).get("keep_jobs", False),
    )
