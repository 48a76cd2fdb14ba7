"""The commands and their options."""

import argparse
import difflib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Final, NoReturn

from pilothouse.core.errors import UserError
from pilothouse.core.settings.launch import Launch

COMMANDS: Final = {
    "run": "work on a prompt with no screen; the answer goes to stdout",
    "goal": "work in cycles until a command passes",
    "workflow": "run a file of steps: pilothouse workflow run FILE",
    "schedules": "list, cancel or restart scheduled runs",
    "demo": "watch a full run on a scratch project, with a scripted model",
    "sessions": "list the stored sessions",
    "attach": "join a running session",
    "stop": "end a running session",
    "replay": "play a session back in the workbench",
    "undo": "put back the files that a session's last turn changed",
    "report": "print what a session did and proved, as Markdown",
    "plan": "check a plan file: pilothouse plan check FILE",
}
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


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See: {self.prog} --help")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """A first word that is not a command starts the prompt."""
    command = argv[0] if argv and argv[0] in COMMANDS else None
    if command == "plan" and len(argv) > 1 and argv[1] != "check" and argv[1][:1] != "-":
        command = None  # As in: pilothouse plan the CSV export
    if command in ("stop", "attach", "replay") and sum(w[:1] != "-" for w in argv) > 2 + (
        "--theme" in argv
    ):
        command = None  # As in: pilothouse stop the timer on exit
    if command is None and len(argv) == 1 and " " not in argv[0]:
        for near in difflib.get_close_matches(argv[0], COMMANDS, n=1, cutoff=0.8):
            raise UserError(f"There is no command {argv[0]!r}. Did you mean {near}?")
    listing = "\n".join(f"  {name:<11}{purpose}" for name, purpose in COMMANDS.items())
    parser = _Parser(
        prog=f"pilothouse {command or ''}".strip(),
        description=COMMANDS.get(command or "", "Open the workbench in the current folder."),
        epilog=None if command else f"commands:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(command=command)
    if command == "workflow":
        parser.add_argument(
            "verb", choices=["run", "add"], help="add gives a running one more steps"
        )
        parser.add_argument("file", metavar="FILE")
        parser.add_argument(
            "--input", metavar="NAME=VALUE", action="append", default=[], help="repeats"
        )
        parser.add_argument(
            "--fresh", action="store_true", help="do not go on with an unfinished run"
        )
    elif command in (None, "run", "goal"):
        parser.add_argument("prompt", nargs="*", metavar="PROMPT", help="what you want done")
    if command in (None, "run", "goal", "workflow"):
        _add_session_options(parser)
    if command == "goal":
        parser.add_argument("--until", metavar="COMMAND", help="the goal is met when this passes")
        parser.add_argument(
            "--slots", metavar="N", type=int, default=1, help="agents at once, to 16"
        )
        parser.add_argument("--access", choices=("network", "full"), help="for the command")
        parser.add_argument("--timeout", metavar="TIME", help="for the command; default 10m")
    if command in ("run", "workflow"):
        parser.add_argument(
            "--at", metavar="TIME", help="start later: 02:30, '2027-01-05 09:00', 2h"
        )
        parser.add_argument("--every", metavar="TIME", help="run again and again, such as 6h")
    if command == "schedules":
        parser.add_argument("verb", nargs="?", choices=["cancel", "restart"])
        parser.add_argument("id", nargs="?", metavar="ID")
    if command in (None, "demo", "attach", "replay"):
        parser.add_argument("--theme", metavar="NAME", help="such as light; /theme lists them")
    if command in ("run", "goal", "workflow"):
        parser.add_argument(
            "--detach", action="store_true", help="run in the background; print the id"
        )
    if command == "stop":
        parser.add_argument("id", metavar="ID", help="as listed by: pilothouse sessions")
    if command == "demo":
        parser.add_argument("--headless", action="store_true", help="no screen, no questions")
    if command == "undo":
        parser.add_argument(
            "--keep-edited",
            action="store_true",
            help="leave the files that you have edited since, and put back the rest",
        )
        parser.add_argument(
            "--all", action="store_true", help="also put back files that are edited or in doubt"
        )
    if command in ("report", "undo", "attach", "replay"):
        parser.add_argument("id", nargs="?", metavar="ID", help="default: this folder's latest")
    if command == "plan":
        parser.add_argument("verb", choices=["check"])
        parser.add_argument("file", metavar="FILE")
    if command in ("run", "goal", "workflow", "schedules", "demo", "sessions", "plan"):
        parser.add_argument("--json", action="store_true", help="print JSON for a program to read")
    return parser.parse_intermixed_args(argv[1:] if command else argv)


def _add_session_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", metavar="PROVIDER/MODEL", help="such as anthropic/claude-sonnet-4-6")
    add("--base-url", metavar="URL", help="the API's root, such as http://127.0.0.1:8080/v1")
    add("--context-window", metavar="N", type=int, help="the model's window, in tokens")
    add("--fallback-model", metavar="MODEL", action="append", help="if the provider fails; repeats")
    add("--tool-calls", choices=("native", "text"), help="text suits a model with no tool support")
    add("--mode", choices=("ask", "plan", "agent"), help="ask and plan are read-only")
    add("--approval", choices=("ask", "edits", "auto"), help="what runs without a question")
    add("--allow", metavar="RULE", action="append", help="such as 'bash(git push *)'; repeats")
    add(
        "--deny", metavar="RULE", action="append", help="such as 'edit(docs/**)'; repeats, and wins"
    )
    add("--max-steps", metavar="N", help="budgets for the run, sub-agents included")
    add("--max-tool-calls", metavar="N")
    add("--max-tokens", metavar="N", help="such as 2M")
    add("--max-cost", metavar="USD")
    add("--max-time", metavar="TIME", help="such as 90s, 30m or 6h")
    add("--sandbox", choices=("on", "off"), help="on by default, where there is one")
    add("--plan", metavar="FILE", type=Path, help="start from this plan file")
    add(
        "--no-baseline",
        dest="baseline",
        action="store_false",
        default=None,
        help="do not run a plan's checks at its approval",
    )
    add("--approve-plan", action="store_true", help="approve the first plan in advance")
    add("--trust", action="store_true", help="use this folder's own settings")
    add("-c", "--continue", dest="latest", action="store_true", help="this folder's last session")
    add("-r", "--resume", metavar="ID", help="go on with the session that has this id")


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
        options={name: vars(args)[name] for name in _SETTINGS if vars(args).get(name) is not None},
        resume=args.resume,
        latest=args.latest,
        attended=attended,
        approve_plan=args.approve_plan,
        plan=args.plan,
        trust=args.trust,
    )
