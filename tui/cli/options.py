"""The commands, and the options of each.

To add a command, give it a row in `COMMANDS` and in `_OPTIONS`, and a module of its name.
"""

from argparse import SUPPRESS, ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import Final

from pilothouse.tui.cli.claude_options import PERMISSION_MODES

COMMANDS: Final = {
    "run": "work on a prompt with no screen; the answer goes to stdout",
    "goal": "work in cycles until a command passes",
    "workflow": "run a file of steps: pilothouse workflow run FILE",
    "verify": "prove the working tree against its base, with no model",
    "review": "have a fresh reviewer read the diff; findings go to stdout",
    "schedules": "list, cancel or restart scheduled runs",
    "demo": "watch a full run on a scratch project, with a scripted model",
    "board": "watch, answer, steer and start many sessions on one screen",
    "acp": "be an editor's agent, over the Agent Client Protocol",
    "sessions": "list the stored sessions",
    "attach": "join a running session",
    "stop": "end a running session",
    "land": "prove a worktree session's work on the merged tree, and apply it",
    "replay": "play a session back in the workbench",
    "undo": "put back the files that a session's last turn changed",
    "report": "print what a session did and proved, as Markdown",
    "plan": "check a plan file: pilothouse plan check FILE",
    "usage": "show tokens and spend by day, project and model",
    "clean": "free old sessions, checkpoints and landed worktrees; it asks first",
    "login": "test and store a provider's key, typed unseen or piped",
    "logout": "forget a provider's stored key",
    "mcp": "list the MCP servers, or sign in to one: pilothouse mcp login NAME",
    "doctor": "check the settings, model, sandbox and helper programs",
    "schema": "print the JSON Schema of the settings or the events",
    "completion": "print a shell's completion script",
}


def add_options(parser: ArgumentParser, command: str | None, *, prompt: bool = True) -> None:
    """Adds a command's arguments to `parser`. With no command, it adds the workbench's."""
    for add in _OPTIONS[command]:
        if prompt or add is not _add_prompt:
            add(parser)


def _add_prompt(parser: ArgumentParser) -> None:
    parser.add_argument("prompt", nargs="*", metavar="PROMPT", help="what you want done")


def _add_version(parser: ArgumentParser) -> None:
    parser.add_argument("-V", "--version", action="store_true", help="print the version")


def _add_search(parser: ArgumentParser) -> None:
    parser.add_argument("--search", metavar="TEXT", help="only those in which this was said")


def _add_workflow(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("verb", choices=["run", "add"], help="add gives a running one more steps")
    add("file", metavar="FILE", help="YAML or TOML")
    add("--input", metavar="NAME=VALUE", action="append", default=[], help="repeats")
    add("--fresh", action="store_true", help="do not go on with an unfinished run")


def _add_goal(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--until", metavar="COMMAND", help="the goal is met when this passes")
    add("--slots", metavar="N", type=int, default=1, help="agents at once, to 16")
    add("--access", choices=("network", "full"), help="for the command")
    add("--timeout", metavar="TIME", help="for the command; default 10m")


def _add_verify(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--base", metavar="REF", help="default: where the branch left the default branch")
    add("--plan", metavar="FILE", type=Path, help="run this plan's checks")
    add("--access", choices=("network", "full"), help="for the check, beyond the sandbox")
    add("--timeout", metavar="TIME", help="for each run of the check; default 10m")
    add("--sandbox", choices=("on", "off"), help="on by default, where there is one")


def _add_review(parser: ArgumentParser) -> None:
    add = parser.add_argument
    scopes = "branch (the default), uncommitted, session, turn, since or a task's id"
    add("scope", nargs="?", metavar="SCOPE", default="branch", help=scopes)
    add("--base", metavar="REF", help="default: where the branch left the default branch")
    add("-r", "--resume", metavar="ID", help="the session to review; default: this folder's latest")


def _add_schedules(parser: ArgumentParser) -> None:
    parser.add_argument("verb", nargs="?", choices=["cancel", "restart"])
    parser.add_argument("id", nargs="?", metavar="ID")


def _add_board(parser: ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="show the sessions of every project")


def _add_required_id(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="as listed by: pilothouse sessions")


def _add_land(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--undo", action="store_true", help="take the session's last landing back")
    add("--hand-back", action="store_true", help="have the session mend a conflict or a failure")
    add("--approval", choices=("ask", "edits", "auto"), help="for an ended session that mends it")
    add("--access", choices=("network", "full"), help="for the checks, beyond the sandbox")
    add("--timeout", metavar="TIME", help="for each run of a check; default 10m")
    add("--sandbox", choices=("on", "off"), help="on by default, where there is one")


def _add_demo(parser: ArgumentParser) -> None:
    parser.add_argument("--headless", action="store_true", help="no screen, no questions")


def _add_undo(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--task", help="put back this task of the plan, not the last turn")
    add("--file", action="append", metavar="PATH", help="put back only this file or folder")
    add("--keep-edited", action="store_true", help="leave the files edited since")
    add("--merge", action="store_true", help="take only the agent's lines out of those")
    add("--all", action="store_true", help="also put back those edited or in doubt")


def _add_clean(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--older-than", metavar="TIME", help="what counts as old; default 90d")
    add("--session", metavar="ID", help="delete only this session, whatever its age")
    add("--yes", action="store_true", help="remove what is listed, without asking")


def _add_plan(parser: ArgumentParser) -> None:
    parser.add_argument("verb", choices=["check"])
    parser.add_argument("file", metavar="FILE")


def _add_doctor(parser: ArgumentParser) -> None:
    parser.add_argument("--sandbox", choices=("on", "off"), help="on by default")
    parser.add_argument("--all", action="store_true", help="name each skill, hook and so on")


def _add_provider(parser: ArgumentParser) -> None:
    parser.add_argument("provider", metavar="PROVIDER", help="such as anthropic")


def _add_login(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("key", nargs="*", help=SUPPRESS)  # So that it can be refused without being repeated.
    add("--base-url", metavar="URL", help="the key is for the server at this address")
    add("--no-test", action="store_true", help="store the key without asking the provider")


def _add_mcp(parser: ArgumentParser) -> None:
    parser.add_argument("verb", nargs="?", choices=["list", "login", "logout"], default="list")
    parser.add_argument("name", nargs="?", metavar="NAME", help="the server")


def _add_schema(parser: ArgumentParser) -> None:
    parser.add_argument("of", choices=["settings", "events"])


def _add_completion(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"])


def _add_session_id(parser: ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="default: this folder's latest")


def _add_theme(parser: ArgumentParser) -> None:
    parser.add_argument("--theme", metavar="NAME", help="such as light; /theme lists them")


def _add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON for a program to read")


def _add_detach(parser: ArgumentParser) -> None:
    parser.add_argument("--detach", action="store_true", help="run in the background; print the id")


def _add_keep_jobs(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--keep-jobs", action="store_true", help="leave background jobs running at the end")


def _add_timing(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--at", metavar="TIME", help="start later: 02:30, '2027-01-05 09:00', 2h")
    add("--every", metavar="TIME", help="run again and again, such as 6h")


def _add_debug(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--debug", action="store_true", help="also write requests and timings to the debug log")


def _add_trust(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--trust", action="store_true", help="use this folder's own settings and servers")
    add("--plugin-dir", metavar="DIR", action="append", help="use this plugin too; repeats")


def _add_model(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    add("--model", metavar="PROVIDER/MODEL", help="such as anthropic/claude-sonnet-4-6")
    add("--base-url", metavar="URL", help="the API's root, such as http://127.0.0.1:8080/v1")
    add("--context-window", metavar="N", type=int, help="the model's window, in tokens")
    add("--fallback-model", metavar="MODEL", action="append", help="if the provider fails; repeats")
    add("--tool-calls", choices=("native", "text"), help="text suits a model with no tool support")
    add(
        "--small-prompt",
        action="store_true",
        default=None,
        help="short instructions and few tools, for a window of 8k",
    )


def _add_session(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("session").add_argument
    add("-c", "--continue", dest="latest", action="store_true", help="this folder's last session")
    add("-r", "--resume", metavar="ID", help="go on with the session that has this id")
    add("--worktree", action="store_true", help="work in a git worktree, on a branch of its own")
    add("--plan", metavar="FILE", type=Path, help="start from this plan file")
    add("--approve-plan", action="store_true", help="approve the first plan in advance")
    add(
        "--plan-workers",
        action="store_true",
        default=None,
        help="have a fresh worker do each task of a plan",
    )
    add(
        "--no-baseline",
        dest="baseline",
        action="store_false",
        default=None,
        help="do not run a plan's checks at its approval",
    )


def _add_proof(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("proof").add_argument
    add("--check", metavar="CMD", action="append", help="the project's check, auto or off; repeats")
    add("--require", choices=("checked", "proved", "off"), help="a lower verdict exits with 4")


def _add_safety(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("safety").add_argument
    add("--mode", choices=("ask", "plan", "agent"), help="ask and plan are read-only")
    add("--approval", choices=("ask", "edits", "auto"), help="what runs without a question")
    add("--allow", metavar="RULE", action="append", help="such as 'bash(git push *)'; repeats")
    add("--deny", metavar="RULE", action="append", help="such as 'edit(docs/**)'; repeats; wins")
    add("--sandbox", choices=("on", "off"), help="on by default, where there is one")


def _add_budgets(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("budgets, sub-agents included; off lifts one").add_argument
    add("--max-steps", metavar="N", help="requests to the model")
    add("--max-tool-calls", metavar="N")
    add("--max-tokens", metavar="N", help="such as 2M")
    add("--max-cost", metavar="USD", help="needs a model with a known price")
    add("--max-time", metavar="TIME", help="such as 90s, 30m or 6h")


def _add_print(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-p", "--print", action="store_true", help="no screen: the same as pilothouse run")


def _add_output_format(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--output-format", choices=("text", "json"), help="json prints one object, at the end")
    add("--input-format", choices=("text",), help="changes nothing: input is always text")
    add("--permission-prompts", choices=("none",), help="changes nothing: a run never asks")


def _add_claude_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("as in Claude Code").add_argument
    add("--add-dir", metavar="DIR", action="append", help="one more folder to work in; repeats")
    add("--append-system-prompt", metavar="TEXT", help="add this to the system prompt")
    add("--max-turns", dest="max_steps", metavar="N", help="the same as --max-steps")
    add("--max-budget-usd", dest="max_cost", metavar="USD", help="the same as --max-cost")
    add("--mcp-config", metavar="FILE", action="append", help="more MCP servers; a file, or JSON")
    add(
        "--allowedTools",
        "--allowed-tools",
        dest="allowed_tools",
        metavar="RULES",
        action="append",
        help="such as 'Edit,Bash(git diff:*)'; other changes need approval",
    )
    add(
        "--disallowedTools",
        "--disallowed-tools",
        dest="disallowed_tools",
        metavar="RULES",
        action="append",
        help="the same as --deny",
    )
    add(
        "--permission-mode",
        metavar="MODE",
        choices=tuple(PERMISSION_MODES),
        help="such as acceptEdits; sets --approval or --mode",
    )
    add(
        "--dangerously-skip-permissions",
        dest="skip_permissions",
        action="store_true",
        help="--approval auto; the sandbox and deny rules still hold",
    )
    add("--verbose", action="store_true", help="show progress with --output-format json too")


_ENGINE_OPTIONS: Final = (
    _add_debug,
    _add_trust,
    _add_model,
    _add_session,
    _add_proof,
    _add_safety,
    _add_budgets,
)
_OPTIONS: Final[dict[str | None, tuple[Callable[[ArgumentParser], None], ...]]] = {
    None: (
        _add_prompt,
        _add_print,
        _add_version,
        _add_theme,
        *_ENGINE_OPTIONS,
        _add_claude_options,
    ),
    "run": (
        _add_prompt,
        _add_print,
        _add_output_format,
        _add_json,
        _add_detach,
        _add_keep_jobs,
        _add_timing,
        *_ENGINE_OPTIONS,
        _add_claude_options,
    ),
    "goal": (_add_prompt, _add_goal, _add_json, _add_detach, *_ENGINE_OPTIONS),
    "workflow": (_add_workflow, _add_json, _add_detach, _add_timing, *_ENGINE_OPTIONS),
    "verify": (_add_verify, _add_proof, _add_json, _add_debug, _add_trust),
    "review": (
        _add_review,
        _add_json,
        _add_debug,
        _add_trust,
        _add_model,
        _add_safety,
        _add_budgets,
    ),
    "schedules": (_add_schedules, _add_json, _add_debug),
    "demo": (_add_demo, _add_theme, _add_json, _add_debug),
    "board": (
        _add_board,
        _add_theme,
        _add_debug,
        _add_trust,
        _add_model,
        _add_proof,
        _add_safety,
        _add_budgets,
    ),
    "acp": (_add_debug, _add_trust, _add_model, _add_proof, _add_safety, _add_budgets),
    "sessions": (_add_search, _add_json),
    "attach": (_add_session_id, _add_theme, _add_debug),
    "stop": (_add_required_id,),
    "land": (_add_required_id, _add_land, _add_proof, _add_json, _add_debug, _add_trust),
    "replay": (_add_session_id, _add_theme),
    "undo": (_add_undo, _add_session_id),
    "report": (_add_session_id,),
    "plan": (_add_plan, _add_json),
    "usage": (_add_json,),
    "clean": (_add_clean,),
    "login": (_add_provider, _add_login),
    "logout": (_add_provider,),
    "mcp": (_add_mcp, _add_json, _add_debug, _add_trust),
    "doctor": (_add_doctor, _add_debug, _add_trust, _add_model),
    "schema": (_add_schema,),
    "completion": (_add_completion,),
}
"""What each command takes, in the order of its help. None is the workbench."""
