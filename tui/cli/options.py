"""The commands, and the options of each."""

import argparse
from pathlib import Path
from typing import Final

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
    "doctor": "check the settings, model, sandbox and helper programs",
    "schema": "print the JSON Schema of the settings or the events",
    "completion": "print a shell's completion script",
}
_HEADLESS: Final = ("run", "goal", "workflow")


def add_options(
    parser: argparse.ArgumentParser, command: str | None, *, prompt: bool = True
) -> None:
    """With no command, those of the workbench."""
    add = parser.add_argument
    if prompt and command in (None, "run", "goal"):
        add("prompt", nargs="*", metavar="PROMPT", help="what you want done")
    _add_own(parser, command)
    if command in ("report", "undo", "attach", "replay"):
        add("id", nargs="?", metavar="ID", help="default: this folder's latest")
    if command in (None, "demo", "attach", "replay"):
        add("--theme", metavar="NAME", help="such as light; /theme lists them")
    if command in (*_HEADLESS, "schedules", "demo", "sessions", "plan"):
        add("--json", action="store_true", help="print JSON for a program to read")
    if command in _HEADLESS:
        add("--detach", action="store_true", help="run in the background; print the id")
    if command in ("run", "workflow"):
        add("--at", metavar="TIME", help="start later: 02:30, '2027-01-05 09:00', 2h")
        add("--every", metavar="TIME", help="run again and again, such as 6h")
    if command in (None, *_HEADLESS, "attach", "schedules", "demo", "doctor"):
        add("--debug", action="store_true", help="also write requests and timings to the debug log")
    if command in (None, *_HEADLESS, "doctor"):
        add("--trust", action="store_true", help="use this folder's own settings and servers")
        _add_model(parser)
    if command in (None, *_HEADLESS):
        _add_session(parser)
        _add_safety(parser)
        _add_budgets(parser)


def _add_own(parser: argparse.ArgumentParser, command: str | None) -> None:
    add = parser.add_argument
    match command:
        case None:
            add("-V", "--version", action="store_true", help="print the version")
        case "workflow":
            add("verb", choices=["run", "add"], help="add gives a running one more steps")
            add("file", metavar="FILE", help="YAML or TOML")
            add("--input", metavar="NAME=VALUE", action="append", default=[], help="repeats")
            add("--fresh", action="store_true", help="do not go on with an unfinished run")
        case "goal":
            add("--until", metavar="COMMAND", help="the goal is met when this passes")
            add("--slots", metavar="N", type=int, default=1, help="agents at once, to 16")
            add("--access", choices=("network", "full"), help="for the command")
            add("--timeout", metavar="TIME", help="for the command; default 10m")
        case "schedules":
            add("verb", nargs="?", choices=["cancel", "restart"])
            add("id", nargs="?", metavar="ID")
        case "stop":
            add("id", metavar="ID", help="as listed by: pilothouse sessions")
        case "demo":
            add("--headless", action="store_true", help="no screen, no questions")
        case "undo":
            add("--keep-edited", action="store_true", help="leave the files edited since")
            add("--all", action="store_true", help="also put back those edited or in doubt")
        case "plan":
            add("verb", choices=["check"])
            add("file", metavar="FILE")
        case "doctor":
            add("--sandbox", choices=("on", "off"), help="on by default")
        case "schema":
            add("of", choices=["settings", "events"])
        case "completion":
            add("shell", choices=["bash", "zsh", "fish"])


def _add_model(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    add("--model", metavar="PROVIDER/MODEL", help="such as anthropic/claude-sonnet-4-6")
    add("--base-url", metavar="URL", help="the API's root, such as http://127.0.0.1:8080/v1")
    add("--context-window", metavar="N", type=int, help="the model's window, in tokens")
    add("--fallback-model", metavar="MODEL", action="append", help="if the provider fails; repeats")
    add("--tool-calls", choices=("native", "text"), help="text suits a model with no tool support")


def _add_session(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("session").add_argument
    add("-c", "--continue", dest="latest", action="store_true", help="this folder's last session")
    add("-r", "--resume", metavar="ID", help="go on with the session that has this id")
    add("--plan", metavar="FILE", type=Path, help="start from this plan file")
    add("--approve-plan", action="store_true", help="approve the first plan in advance")
    add(
        "--no-baseline",
        dest="baseline",
        action="store_false",
        default=None,
        help="do not run a plan's checks at its approval",
    )


def _add_safety(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("safety").add_argument
    add("--mode", choices=("ask", "plan", "agent"), help="ask and plan are read-only")
    add("--approval", choices=("ask", "edits", "auto"), help="what runs without a question")
    add("--allow", metavar="RULE", action="append", help="such as 'bash(git push *)'; repeats")
    add("--deny", metavar="RULE", action="append", help="such as 'edit(docs/**)'; repeats; wins")
    add("--sandbox", choices=("on", "off"), help="on by default, where there is one")


def _add_budgets(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("budgets, sub-agents included").add_argument
    add("--max-steps", metavar="N", help="requests to the model")
    add("--max-tool-calls", metavar="N")
    add("--max-tokens", metavar="N", help="such as 2M")
    add("--max-cost", metavar="USD", help="needs a model with a known price")
    add("--max-time", metavar="TIME", help="such as 90s, 30m or 6h")
