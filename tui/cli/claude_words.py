"""Reads the words of a command line that was written for Claude Code, before argparse does.

Claude Code lets some options take several values in a row, so that they swallow a prompt which
follows them. Here a further word is a value only if it looks like one, so the prompt may be
anywhere. `claude_options.py` gives the values their meaning.
"""

import os
import re
from collections.abc import Callable, Sequence
from itertools import pairwise, takewhile
from typing import Final

from pilothouse.core.base.errors import UserError

_SETTINGS: Final = "Our settings are in config.toml; pilothouse doctor shows where"
_EVENTS: Final = "For a stream of our own events, use --json"
_NO_AGENT: Final = "Define agents in .claude/agents, and name one in the prompt"
_FROM_FILE: Final = 'Use --append-system-prompt "$(cat FILE)"'
_IN_THE_PROMPT: Final = "Leave it out, and put the shape that you want in the prompt"
_LEAVE_OUT: Final = "Leave it out"
_OUR_WAYS: Final = {
    "--agent": _NO_AGENT,
    "--agents": _NO_AGENT,
    "--allow-dangerously-skip-permissions": "Use --approval auto",
    "--append-system-prompt-file": _FROM_FILE,
    "--background": "Use run --detach",
    "--bare": "Leave it out. A folder's own hooks and servers run only once it is trusted",
    "--betas": "Set headers under [providers.anthropic] in config.toml",
    "--bg": "Use run --detach",
    "--chrome": "Give a browser's MCP server with --mcp-config",
    "--debug-file": "Use --debug, which writes a log in Pilothouse's home",
    "--disable-slash-commands": _LEAVE_OUT,
    "--effort": "Put the level after the model, as in --model sonnet:high",
    "--fork-session": "Use /fork in the workbench",
    "--from-pr": "Find the session with: pilothouse sessions --search TEXT",
    "--ide": "An editor connects with: pilothouse acp",
    "--include-hook-events": _EVENTS,
    "--include-partial-messages": _EVENTS,
    "--json-schema": _IN_THE_PROMPT,
    "--max-thinking-tokens": "Put a level after the model, as in --model sonnet:high",
    "--mcp-debug": "Use --debug",
    "--name": "Name a session with /rename in the workbench",
    "--no-chrome": _LEAVE_OUT,
    "--no-session-persistence": "Every session is saved. Delete one with: pilothouse clean",
    "--permission-prompt-tool": "Use --allow and --deny, or answer questions in the Python API",
    "--replay-user-messages": _EVENTS,
    "--session-id": "Read session_id from --output-format json, and give it to --resume",
    "--setting-sources": "Leave it out. A folder's own settings need trust, or --trust",
    "--settings": _SETTINGS,
    "--strict-mcp-config": "Leave it out. To stop a server's calls, use --deny mcp__NAME",
    "--system-prompt": "Use --append-system-prompt",
    "--system-prompt-file": _FROM_FILE,
    "--tmux": "Use run --detach, and then pilothouse attach",
    "--tools": "Use --mode ask to change nothing, or --disallowedTools",
    "-d": "Use --debug",
    "-n": "Name a session with /rename in the workbench",
    "-v": "Use --version",
    "-w": "Use --worktree",
}
"""Claude Code's flags that we do not have, each with what to do instead."""
_RULE: Final = r"(?:mcp__[\w*.-]+|[A-Z][A-Za-z]+)(?:\(.*\))?"
_COMMON_TOOL: Final = r"(?:mcp__|(?:Bash|Edit|Glob|Grep|Read|Task|Web[A-Z]\w+|Write)\b|\w+[(,])"


def asks_to_print(argv: Sequence[str]) -> bool:
    words = _before_double_dash(argv)
    return any(word in ("-p", "--print", "-cp", "-pc") for word in words)


def asks_for_one_object(argv: Sequence[str]) -> bool:
    """Whether `--output-format json` is there, even if the rest cannot be parsed."""
    words = _before_double_dash(argv)
    pairs = pairwise(words)
    return "--output-format=json" in words or ("--output-format", "json") in pairs


def reject_missing_flags(words: Sequence[str]) -> None:
    """Raises `UserError` for a flag of Claude Code's that we do not have."""
    for index, word in enumerate(words):
        flag, _, value = word.partition("=")
        value = value or "".join(words[index + 1 : index + 2])
        if flag in _OUR_WAYS:
            raise UserError(f"Pilothouse has no {flag}. {_OUR_WAYS[flag]}.")
        if flag == "--output-format" and value == "stream-json":
            raise UserError(f"Pilothouse has no stream-json. {_EVENTS}.")
        if flag == "--input-format" and value == "stream-json":
            raise UserError("The only --input-format is text. Pipe that, and go on with --resume.")


def split_rules(text: str) -> list[str]:
    """Splits a list of tools at the commas and spaces that are outside parentheses."""
    rules = [""]
    depth = 0
    for character in text:
        if depth == 0 and (character == "," or character.isspace()):
            rules.append("")
            continue
        rules[-1] += character
        if character == "(":
            depth += 1
        elif character == ")" and depth:
            depth -= 1
    return [rule for rule in rules if rule]


def _is_list_of_rules(word: str) -> bool:
    rules = split_rules(word)
    if not all(re.fullmatch(_RULE, rule, re.DOTALL) for rule in rules):
        return False
    # `Fix README` has the shape of two tools.
    return len(rules) <= 1 or bool(re.match(_COMMON_TOOL, word))


def _is_folder(word: str) -> bool:
    # Path.is_dir raises for a prompt that is too long to be a name.
    return os.path.isdir(os.path.expanduser(word))  # noqa: PTH111, PTH112


def _is_list_of_servers(word: str) -> bool:
    return bool(re.fullmatch(r'\S+\.json|\s*\{\s*"mcpServers".*', word, re.DOTALL))


_TAKES_SEVERAL: Final[dict[str, Callable[[str], bool]]] = {
    "--add-dir": _is_folder,
    "--allowed-tools": _is_list_of_rules,
    "--allowedTools": _is_list_of_rules,
    "--disallowed-tools": _is_list_of_rules,
    "--disallowedTools": _is_list_of_rules,
    "--mcp-config": _is_list_of_servers,
}
"""For each option, the test of whether a further word is one of its values."""


def with_one_value_each(argv: Sequence[str]) -> list[str]:
    """Turns `--add-dir a b` into `--add-dir a --add-dir=b`."""
    words = list(argv)
    for index, flag in enumerate(argv):
        if flag not in _TAKES_SEVERAL:
            continue
        following = list(takewhile(lambda word: not word.startswith("-"), argv[index + 1 :]))
        further = following[1:]
        values = list(takewhile(_TAKES_SEVERAL[flag], further))
        if values and len(further) - len(values) > 1:
            # To guess could drop a deny rule, or make a folder writable that a prompt only names.
            raise UserError(
                f"It is not clear where the values of {flag} end. "
                "Put the prompt first, or in quotes."
            )
        for place, value in enumerate(values, start=index + 2):
            words[place] = f"{flag}={value}"
    return words


def _before_double_dash(argv: Sequence[str]) -> list[str]:
    return list(takewhile(lambda word: word != "--", argv))
