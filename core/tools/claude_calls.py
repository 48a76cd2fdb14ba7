"""Puts a call of ours as Claude Code would have made it, for its hooks and its rules.

It is the reverse of `dialects.py`. A guard on one of Claude Code's tools must see every call of
ours that can do the same, so one call may become several:

- A patch or a list of edits is an `Edit` or a `Write` for each change.
- Input for a job, and the check of a plan or of a sub-agent's task, is also a `Bash`.
- A tool that Claude Code lacks keeps its own name and arguments.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final

from pilothouse.core.messages.types import Json
from pilothouse.core.tools.base import AnyTool, Arguments, CallContext, CallPart
from pilothouse.core.workspace.permissions import CallOutsideTool, TypeIntoJob

_AGENT_TYPES: Final = {"worker": "general-purpose", "scout": "Explore"}
_GREP_NAMES: Final = {
    "ignore_case": "-i",
    "after": "-A",
    "before": "-B",
    "context": "-C",
    "limit": "head_limit",
}
_OTHER_NAMES: Final = {
    "Agent": ("Task",),
    "TaskOutput": ("BashOutput",),
    "TaskStop": ("KillShell", "KillBash"),
}


@dataclass(frozen=True)
class ClaudeCall:
    """A tool's name and input, in Claude Code's words."""

    name: str
    input: Json
    also: tuple[str, ...] = ()
    """More tools that would do this in Claude Code."""
    stands_in: bool = False
    """The call is not this, but could do as much. Guards see it, and nothing else does."""
    removes_file: bool = False
    is_vague: bool = False
    """Its path is a pattern, so a guard could not tell which files are meant."""

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *_OTHER_NAMES.get(self.name, ()), *self.also)


def claude_calls(tool: AnyTool, arguments: Arguments, context: CallContext) -> list[ClaudeCall]:
    """May raise `ToolError`."""
    parts = tool.parts_of(arguments)
    calls = [
        replace(call, removes_file=part.removes_file)
        for part in parts
        for call in _calls_of(part, context)
    ]
    if getattr(arguments, "more_paths", None) is not None:
        return [replace(call, is_vague=_is_pattern(call.input["file_path"])) for call in calls]
    return calls


def one_for_each_file(calls: list[ClaudeCall]) -> list[ClaudeCall]:
    """Joins the edits of each file, so that a formatter runs on it once."""
    joined: list[ClaudeCall] = []
    for call in calls:
        last = joined[-1] if joined else None
        is_edit = last is not None and last.name == call.name == "Edit"
        if last and is_edit and last.input["file_path"] == call.input["file_path"]:
            keys = ("old_string", "new_string")
            texts = {key: f"{last.input[key]}\n{call.input[key]}" for key in keys}
            joined[-1] = replace(last, input=last.input | texts)
        else:
            joined.append(call)
    return joined


def agent_types(kind: str) -> tuple[str, ...]:
    """Returns what Claude Code calls a kind of sub-agent, and then what we do."""
    return tuple(dict.fromkeys((_AGENT_TYPES.get(kind.lower(), kind), kind)))


def _calls_of(part: CallPart, context: CallContext) -> Iterator[ClaudeCall]:
    given = part.arguments.model_dump(mode="json", exclude_unset=True)
    if translate := _TRANSLATIONS.get(part.tool.name):
        if "path" in type(part.arguments).model_fields:
            given["path"] = str(context.files.resolve(given.get("path") or "."))
        yield from translate(given)
        if part.tool.name != "job":
            return
    permission = part.tool.permission(part.arguments, context)
    if isinstance(permission, TypeIntoJob):
        # The whole line, even if it is typed in pieces.
        yield ClaudeCall("Bash", {"command": permission.text}, stands_in=True)
    elif isinstance(permission, CallOutsideTool):
        yield ClaudeCall(permission.full_name, given, also=(part.tool.name,))
    elif not translate:
        yield ClaudeCall(part.tool.name, given)


def _is_pattern(path: str) -> bool:
    return not Path(path).is_file()


def _bash(given: Json) -> Iterator[ClaudeCall]:
    fields: Json = {"command": given["command"]}
    if given.get("timeout"):
        fields["timeout"] = round(given["timeout"] * 1000)
    if given.get("background"):
        fields["run_in_background"] = True
    if given.get("access") == "full":
        fields["dangerouslyDisableSandbox"] = True
    elif given.get("access"):
        fields["access"] = given["access"]
    yield ClaudeCall("Bash", fields)


def _read(given: Json) -> Iterator[ClaudeCall]:
    lines: Json = {key: given[key] for key in ("offset", "limit") if key in given}
    yield ClaudeCall("Read", {"file_path": given["path"], **lines})


def _write(given: Json) -> Iterator[ClaudeCall]:
    yield ClaudeCall("Write", {"file_path": given["path"], "content": given["content"]})


def _edit(given: Json) -> Iterator[ClaudeCall]:
    path = given["path"]
    edits = given.get("edits") or [given]
    also = ["MultiEdit"] if len(edits) > 1 else []
    if path.endswith(".ipynb"):
        also.append("NotebookEdit")
    for edit in edits:
        if not edit["old"] and not _has_text(Path(path)):
            fields = {"file_path": path, "content": edit["new"]}
            yield ClaudeCall("Write", fields, also=("Edit", *also))
            continue
        fields = {
            "file_path": path,
            "old_string": edit["old"],
            "new_string": edit["new"],
            "replace_all": bool(edit.get("all")) or (edit.get("count") or 1) > 1,
        }
        if "NotebookEdit" in also:  # A hook that is written for that tool reads these.
            fields |= {"notebook_path": path, "new_source": edit["new"]}
        yield ClaudeCall("Edit", fields, also=tuple(also))


def _has_text(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _grep(given: Json) -> Iterator[ClaudeCall]:
    fields = {_GREP_NAMES.get(key, key): value for key, value in given.items()}
    fields["output_mode"] = "content"
    if fields.pop("files_only", False):
        fields["output_mode"] = "files_with_matches"
    if fields.pop("count", False):
        fields["output_mode"] = "count"
    yield ClaudeCall("Grep", fields)


def _code(given: Json) -> Iterator[ClaudeCall]:
    yield ClaudeCall("code", given)
    if Path(given["path"]).is_file():
        yield ClaudeCall("Read", {"file_path": given["path"]}, stands_in=True)
    elif given["action"] == "source":
        fields = {"pattern": given.get("symbol", ""), "path": given["path"]}
        yield ClaudeCall("Grep", fields, stands_in=True)


def _job(given: Json) -> Iterator[ClaudeCall]:
    names = {"output": "TaskOutput", "wait": "TaskOutput", "stop": "TaskStop"}
    if name := names.get(given["action"]):
        yield ClaudeCall(name, {"task_id": given.get("id", "")})
    else:
        yield ClaudeCall("job", given)


def _agent(given: Json) -> Iterator[ClaudeCall]:
    for task in given["tasks"]:
        fields = {
            "description": task["id"],
            "prompt": task["prompt"],
            "subagent_type": agent_types(task["agent"].strip())[0],
        }
        if task.get("model"):
            fields["model"] = task["model"]
        if given.get("background"):
            fields["run_in_background"] = True
        yield ClaudeCall("Agent", fields)
        if task.get("check"):
            yield ClaudeCall("Bash", {"command": task["check"]}, stands_in=True)


def _plan(given: Json) -> Iterator[ClaudeCall]:
    yield ClaudeCall("plan_write", given)
    for check in given.get("checks", ()):
        if check.get("run"):
            yield ClaudeCall("Bash", {"command": check["run"]}, stands_in=True)


_TRANSLATIONS: Final[dict[str, Callable[[Json], Iterator[ClaudeCall]]]] = {
    "agent": _agent,
    "ask_user": lambda given: iter([ClaudeCall("AskUserQuestion", given)]),
    "bash": _bash,
    "code": _code,
    "edit": _edit,
    "glob": lambda given: iter([ClaudeCall("Glob", given)]),
    "grep": _grep,
    "job": _job,
    "plan_write": _plan,
    "read": _read,
    "skill": lambda given: iter([ClaudeCall("Skill", {"skill": given.get("name", "")})]),
    "web_fetch": lambda given: iter([ClaudeCall("WebFetch", given | {"prompt": ""})]),
    "web_search": lambda given: iter([ClaudeCall("WebSearch", given)]),
    "write": _write,
}
