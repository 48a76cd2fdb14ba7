"""Translates a call that is written for another agent's tools into a call of ours.

Models are trained on Claude Code, Gemini CLI and Codex, and slip into their names. Those names are
never offered, but a call that uses them should cost no step.

- A reply's calls are translated once, before it is logged. So rules, hooks, events and folds know
  only our names. The call keeps what was `sent`, and that is what goes back to the provider.
- A tool that is on offer keeps its name, and an argument that it has keeps its name too.
- An argument is dropped only if the call means the same without it. Any other that we cannot
  honour is left in, as is one that contradicts another, for the toolbox to deal with.
- Nothing here raises. A value of the wrong type is left for the toolbox to refuse.
"""

import os
import re
import shlex
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Final

from pilothouse.core.base.errors import ToolError
from pilothouse.core.messages.types import Json
from pilothouse.core.protocol.patches import BEGIN
from pilothouse.core.protocol.replies import SentCall, ToolCall
from pilothouse.core.protocol.tool_traits import BUILT_IN_TRAITS
from pilothouse.core.system.files import Files
from pilothouse.core.tools.patch_command import patch_of_command

_OUR_NAMES: Final = {
    "applypatch": "apply_patch",
    "askuserquestion": "ask_user",
    "bashoutput": "job",
    "exec_command": "bash",
    "google_web_search": "web_search",
    "grep_search": "grep",
    "killbash": "job",
    "killshell": "job",
    "list_dir": "read",
    "list_directory": "read",
    "ls": "read",
    "toolsearch": "load_tools",
    "multiedit": "edit",
    "read_file": "read",
    "read_many_files": "read",
    "replace": "edit",
    "run_shell_command": "bash",
    "search_file_content": "grep",
    "shell": "bash",
    "shell_command": "bash",
    "task": "agent",
    "taskoutput": "job",
    "taskstop": "job",
    "webfetch": "web_fetch",
    "websearch": "web_search",
    "write_file": "write",
    "write_stdin": "job",
}
"""By the other name in lower case. One that differs from ours only in case needs no row."""
_REMARKS: Final = (
    "comment",
    "description",
    "explanation",
    "instruction",
    "intent",
    "justification",
    "purpose",
    "rationale",
    "reason",
    "summary",
    "thought",
    "title",
)
"""Arguments that only say why a call is made."""
_FILE_NAMES: Final = dict.fromkeys(("file_path", "absolute_path", "filePath"), "path")
_EDIT_NAMES: Final = {
    **dict.fromkeys(("old_string", "old_str", "oldString", "oldText"), "old"),
    **dict.fromkeys(("new_string", "new_str", "newString", "newText"), "new"),
    **dict.fromkeys(("replace_all", "allow_multiple", "replaceAll"), "all"),
    "expected_replacements": "count",
}
_AGENT_KINDS: Final = {"general-purpose": "worker", "Explore": "scout", "Plan": "scout"}
_MODEL_NICKNAMES: Final = ("haiku", "sonnet", "opus", "inherit")
"""They name no model of ours, so they mean the parent's, as in an agent's definition."""
_OUTPUT_MODES: Final[Mapping[str, Json]] = {
    "content": {},
    "files_with_matches": {"files_only": True},
    "count": {"count": True},
}
_ASKS_FOR_FULL_ACCESS: Final = {
    "dangerouslyDisableSandbox": True,
    "sandbox_permissions": "require_escalated",
    "with_escalated_permissions": True,
}
_PATH_WITH_LINES: Final = r"([^\0]+?)(?::|#L)(\d{1,9})(?:-L?(\d{1,9})|:\d+)?"
"""As in `a.py:3`, `a.py:3-4`, `a.py#L3-L4`, or a compiler's `a.py:3:14`."""
_LONGEST_TIMEOUT: Final = 86_400
_LEAST_LIKELY_MILLISECONDS: Final = 5000


@dataclass(frozen=True)
class _Dialect:
    """How other agents write the arguments of one of our tools."""

    renamed: Mapping[str, str] = field(default_factory=dict)
    """Our name for each argument."""
    ignored: Collection[str] = ()
    """Arguments that do not matter here, whatever their value."""
    defaults: Json = field(default_factory=dict)
    """Arguments that we lack, each with the value that asks for what we do anyway."""
    adjust: Callable[[Json, str], None] | None = None
    """Changes the renamed arguments in place. It also gets the tool's name as it was sent."""


def translate(
    call: ToolCall, offered: Mapping[str, Collection[str]], files: Files | None = None
) -> ToolCall:
    """`offered` has the names of each tool's arguments. A call that is ours comes back as it is."""
    name = _our_name(call.name, offered)
    arguments = call.arguments
    if isinstance(arguments, dict) and name in offered and name in BUILT_IN_TRAITS:
        dialect = _DIALECTS.get(name, _Dialect())
        arguments = _our_arguments(arguments, call.name, dialect, offered[name])
        if name == "read" and files:
            _take_lines_from_path(arguments, files)
    if "input" in offered.get("apply_patch", ()) and (patch := _patch_in(name, arguments)):
        name = "apply_patch"
        arguments = {"input": patch}
    if name == call.name and arguments == call.arguments:
        return call
    sent = SentCall(name=call.name, arguments=call.arguments)
    return call.model_copy(update={"name": name, "arguments": arguments, "sent": sent})


def _our_name(sent_name: str, offered: Collection[str]) -> str:
    lower = sent_name.lower()
    candidates = (sent_name, lower, _OUR_NAMES.get(lower, ""))
    return next((name for name in candidates if name in offered), sent_name)


def _patch_in(name: str, arguments: Json | str) -> str | None:
    """Finds a patch that was sent without JSON around it, or as a shell command."""
    if isinstance(arguments, str):
        is_bare_patch = name == "apply_patch" and arguments.lstrip().startswith(BEGIN)
        return arguments if is_bare_patch else None
    if name == "bash" and isinstance(command := arguments.get("command"), str):
        return patch_of_command(command)
    return None


def _our_arguments(sent: Json, sent_name: str, dialect: _Dialect, known: Collection[str]) -> Json:
    def is_needless(name: str, value: Any) -> bool:
        if value is None or name in _REMARKS or name in dialect.ignored:
            return True
        return name in dialect.defaults and value == dialect.defaults[name]

    arguments = {
        name: value for name, value in sent.items() if name in known or not is_needless(name, value)
    }
    for theirs, ours in dialect.renamed.items():
        if ours in known and theirs not in known:
            _rename(arguments, theirs, ours)
    if dialect.adjust:
        dialect.adjust(arguments, sent_name)
    return arguments


def _rename(arguments: Json, theirs: str, ours: str) -> None:
    if theirs in arguments and arguments.get(ours) in (None, arguments[theirs]):
        arguments[ours] = arguments.pop(theirs)


def _number(value: Any) -> float | None:
    """A call that was written as text has its numbers as strings."""
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,15}", value):
        return int(value)
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return value if is_number and abs(value) < 10**15 else None


def _adjust_read(arguments: Json, sent_name: str) -> None:
    if sent_name.lower() in ("ls", "list_dir", "list_directory"):
        arguments.setdefault("path", ".")
    if "path" not in arguments:
        _take_list_of_paths(arguments)
    first = _number(arguments.get("offset") or 1)
    last = _number(arguments.get("end_line"))
    if first is not None and last is not None and last >= first >= 0 and not arguments.get("limit"):
        del arguments["end_line"]
        arguments["limit"] = last - first + 1


def _take_list_of_paths(arguments: Json) -> None:
    """Gemini CLI has called the list `paths`, `include`, and both at once."""
    given = [arguments[name] for name in ("paths", "include") if name in arguments]
    paths = [path for each in given for path in (each if isinstance(each, list) else [each])]
    if paths:
        arguments.pop("paths", None)
        arguments.pop("include", None)
        arguments["path"] = paths[0]
        arguments["more_paths"] = paths[1:]


def _take_lines_from_path(arguments: Json, files: Files) -> None:
    """A file that really has such a name keeps it, and so does a range that is given apart."""
    found = re.fullmatch(_PATH_WITH_LINES, str(arguments.get("path")))
    if not found or "more_paths" in arguments:
        return
    with suppress(OSError, ValueError, ToolError):
        if os.path.lexists(files.absolute(found[0])):
            return
        arguments["path"] = found[1]
        if arguments.get("offset") is None:
            arguments["offset"] = int(found[2])
        if found[3] and int(found[3]) >= int(found[2]) and arguments.get("limit") is None:
            arguments["limit"] = int(found[3]) - int(found[2]) + 1


def _adjust_edit(arguments: Json, _sent_name: str) -> None:
    def ours(edit: Any) -> Any:
        if not isinstance(edit, dict):
            return edit
        return _our_arguments(edit, "", _Dialect(_EDIT_NAMES), ("old", "new", "all", "count"))

    if isinstance(arguments.get("edits"), list):
        arguments["edits"] = [ours(edit) for edit in arguments["edits"]]


def _adjust_grep(arguments: Json, sent_name: str) -> None:
    mode = arguments.get("output_mode")
    if isinstance(mode, str) and mode in _OUTPUT_MODES:
        del arguments["output_mode"]
        arguments.update(_OUTPUT_MODES[mode])
    if isinstance(arguments.get("case_sensitive"), bool) and "ignore_case" not in arguments:
        arguments["ignore_case"] = not arguments.pop("case_sensitive")
    if sent_name in ("grep_search", "search_file_content"):
        arguments.setdefault("ignore_case", True)  # As it does in Gemini CLI.


def _adjust_bash(arguments: Json, sent_name: str) -> None:
    _timeout_to_seconds(arguments, is_theirs=sent_name != "bash")
    for name, value in _ASKS_FOR_FULL_ACCESS.items():
        if arguments.get(name) == value and not arguments.get("access"):
            del arguments[name]
            arguments["access"] = "full"
    command = arguments.get("command")
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        command = _command_of_words(command)
        arguments["command"] = command
    for name in ("dir_path", "directory", "workdir", "cwd"):
        if isinstance(arguments.get(name), str) and isinstance(command, str) and command:
            arguments["command"] = _in_folder(arguments.pop(name), command)
            break


def _timeout_to_seconds(arguments: Json, *, is_theirs: bool) -> None:
    timeout = _number(arguments.get("timeout"))
    if timeout is not None and _is_in_milliseconds(timeout, is_theirs=is_theirs):
        arguments["timeout"] = timeout / 1000
    milliseconds = _number(arguments.get("timeout_ms"))
    if milliseconds is not None and timeout is None:
        del arguments["timeout_ms"]
        arguments["timeout"] = milliseconds / 1000


def _is_in_milliseconds(timeout: float, *, is_theirs: bool) -> bool:
    """A long time in seconds is round in hours, and one in milliseconds is round in thousands."""
    if timeout > _LONGEST_TIMEOUT:
        return True
    if is_theirs:
        return timeout >= 1000
    return timeout >= _LEAST_LIKELY_MILLISECONDS and timeout % 1000 == 0 and timeout % 3600 != 0


def _command_of_words(words: list[str]) -> str:
    match words:
        case ["bash" | "sh" | "/bin/bash" | "/bin/sh", "-c" | "-lc", script]:
            return script
        case _:
            return shlex.join(words)


def _in_folder(folder: str, command: str) -> str:
    if folder in ("", ".", "./"):
        return command
    word = shlex.quote(f"./{folder}" if folder.startswith("-") else folder)
    if re.search(r"[;\n&]|\|\|", command.replace("&&", "").replace(">&", "")):
        return f"cd {word} || exit\n{command}"  # `&&` would guard only its first part.
    return f"cd {word} && {command}"


def _adjust_job(arguments: Json, sent_name: str) -> None:
    match sent_name.lower():
        case "bashoutput":
            arguments.setdefault("action", "output")
        case "taskoutput":
            arguments.setdefault("action", "wait" if arguments.pop("block", True) else "output")
        case "write_stdin":
            arguments.setdefault("action", "write" if arguments.get("text") else "output")
        case "killbash" | "killshell" | "taskstop":
            arguments.setdefault("action", "stop")
    _timeout_to_seconds(arguments, is_theirs=sent_name.lower() == "taskoutput")


def _adjust_fetch(arguments: Json, _sent_name: str) -> None:
    """The prompt says what to look for on the page. Gemini CLI's holds the address too."""
    if "url" not in arguments:
        urls = re.findall(r"https?://[^\s<>\"'`]*[^\s<>\"'`.,;:!?)]", str(arguments.get("prompt")))
        if len(urls) != 1:
            return
        arguments["url"] = urls[0]
    arguments.pop("prompt", None)


def _adjust_agent(arguments: Json, _sent_name: str) -> None:
    """Claude Code starts one sub-agent in each call."""
    if "tasks" in arguments or "prompt" not in arguments:
        return
    kind = str(arguments.pop("subagent_type", "general-purpose"))
    kind = _AGENT_KINDS.get(kind, kind)
    words = re.findall(r"[a-z0-9]{1,12}", str(arguments["prompt"]).lower())
    task = {"id": "-".join(words[:4]) or "task", "agent": kind, "prompt": arguments.pop("prompt")}
    model = arguments.pop("model", None)
    if model is not None and model not in _MODEL_NICKNAMES:
        task["model"] = model
    arguments["tasks"] = [task]


_DIALECTS: Final = {
    "agent": _Dialect({"run_in_background": "background"}, adjust=_adjust_agent),
    "apply_patch": _Dialect({"patch": "input", "patchText": "input"}),
    "ask_user": _Dialect(ignored=("metadata",)),
    "bash": _Dialect(
        {"cmd": "command", "run_in_background": "background", "is_background": "background"},
        ignored=("max_output_tokens", "yield_time_ms", "prefix_rule"),
        defaults={
            "dangerouslyDisableSandbox": False,
            "sandbox_permissions": "use_default",
            "with_escalated_permissions": False,
        },
        adjust=_adjust_bash,
    ),
    "code": _Dialect(_FILE_NAMES | {"name": "symbol"}),
    "edit": _Dialect(_FILE_NAMES | _EDIT_NAMES, adjust=_adjust_edit),
    "glob": _Dialect(
        {"dir_path": "path"},
        ignored=("respect_gemini_ignore",),
        defaults={"respect_git_ignore": True, "case_sensitive": True},
    ),
    "grep": _Dialect(
        {
            "dir_path": "path",
            "include": "glob",
            "include_pattern": "glob",
            "-i": "ignore_case",
            "-A": "after",
            "-B": "before",
            "-C": "context",
            "head_limit": "limit",
            "total_max_matches": "limit",
            "names_only": "files_only",
            "fixed_strings": "literal",
        },
        ignored=("-n",),
        defaults={"-o": False, "no_ignore": False, "exclude_pattern": ""},
        adjust=_adjust_grep,
    ),
    "job": _Dialect(
        dict.fromkeys(("bash_id", "shell_id", "task_id", "session_id"), "id") | {"chars": "text"},
        ignored=("max_output_tokens", "yield_time_ms"),
        defaults={"filter": ""},
        adjust=_adjust_job,
    ),
    "read": _Dialect(
        _FILE_NAMES | {"dir_path": "path", "start_line": "offset"},
        # These two would only shorten a folder's listing.
        ignored=("ignore", "file_filtering_options"),
        defaults={"pages": "", "recursive": True, "useDefaultExcludes": True},
        adjust=_adjust_read,
    ),
    "skill": _Dialect({"skill": "name"}, defaults={"args": ""}),
    "web_fetch": _Dialect(adjust=_adjust_fetch),
    "web_search": _Dialect(defaults={"allowed_domains": [], "blocked_domains": []}),
    "write": _Dialect(_FILE_NAMES | {"file_text": "content"}),
}
