"""The person's own commands, run around a call, at the end of a turn and when they are needed."""

import asyncio
import json
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

from pilothouse.core.base.spelling import suggestion
from pilothouse.core.base.text import clip, one_line
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import Reformatted
from pilothouse.core.protocol.tool_traits import MCP_PREFIX, traits_of
from pilothouse.core.settings.schema import Hook
from pilothouse.core.system.files import LARGEST_FILE, digest_of

if TYPE_CHECKING:
    from pilothouse.core.loop.runtime import Runtime
    from pilothouse.core.tools.base import AnyTool, ToolOutput

BLOCKS: Final = 2
"""The exit code."""
_NO_ANSWER: Final = (None, 126, 127)
"""It timed out or could not start. Such a guard must not let the call through."""
HookInput = dict[str, Any]


async def before_tool(runtime: "Runtime", tool: "AnyTool", arguments: HookInput) -> str | None:
    """The reason, if one blocks."""
    hooks = _hooks(runtime, "before_tool", tool)
    return await _run_all(runtime, hooks, _call(runtime, tool, arguments)) if hooks else None


async def after_tool(
    runtime: "Runtime", tool: "AnyTool", arguments: HookInput, done: "ToolOutput", *, changed: bool
) -> "ToolOutput":
    if not (hooks := _hooks(runtime, "after_tool", tool)):
        return done
    facts = _call(runtime, tool, arguments) | {"ok": done.ok, "output": done.output}
    redone: dict[str, str] = {}
    if changed:
        async with _as_the_agent(runtime, done.seen) as redone:
            reason = await _run_all(runtime, hooks, facts)
    else:
        reason = await _run_all(runtime, hooks, facts)
    names = ", ".join(runtime.workspace.files.shown(Path(path)) for path in redone)
    output = done.output + f"\nThe person's hook then rewrote {one_line(names)}." * bool(names)
    output += f"\nThe call was made, but the person's hook objects: {reason}" * bool(reason)
    return replace(done, output=output, seen=done.seen | redone, ok=done.ok and not reason)


async def at_turn_end(runtime: "Runtime") -> str | None:
    """The reason, if one blocks."""
    if runtime.subagents.name or not (hooks := _hooks(runtime, "turn_end")):
        return None
    async with _as_the_agent(runtime, {}):
        return await _run_all(runtime, hooks, {"text": runtime.state.last_words})


def warn_of_unknown_tools(runtime: "Runtime") -> None:
    """A guard with a misspelt tool would never run."""
    for pattern in {one: None for hook in runtime.settings.hooks for one in hook.tools}:
        known = any(_names(tool, pattern) for tool in runtime.toolbox.tools)
        if not (known or pattern.startswith(MCP_PREFIX) or traits_of(pattern).optional):
            hint = suggestion(pattern.lower(), runtime.toolbox.names)
            runtime.journal.notify(f"A hook names {pattern!r}, which is no tool. {hint}", "warning")


class AttentionHooks:
    """Runs the hooks for a question or a result in the background, so that neither waits."""

    def __init__(self, runtime: "Runtime") -> None:
        self._runtime, self._tasks = runtime, set[asyncio.Task[Any]]()
        self._hooks = _hooks(runtime, "attention")
        runtime.journal.watchers.append(self._watch)

    async def close(self) -> None:
        self._runtime.journal.watchers.remove(self._watch)
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _watch(self, event: Event) -> None:
        if self._hooks and event.type in ("question_asked", "result"):
            facts: HookInput = (
                {"question": event.question.kind, "agent": event.agent}
                if event.type == "question_asked"
                else event.model_dump(include={"status", "text"})
            )
            self._tasks.add(
                task := asyncio.create_task(_run_all(self._runtime, self._hooks, facts))
            )
            task.add_done_callback(self._tasks.discard)


def _hooks(runtime: "Runtime", moment: str, tool: "AnyTool | None" = None) -> list[Hook]:
    def fits(hook: Hook) -> bool:
        return not tool or any(_names(tool, pattern) for pattern in hook.tools)

    return [hook for hook in runtime.settings.hooks if hook.on == moment and fits(hook)]


def _names(tool: "AnyTool", pattern: str) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for name in tool.names)


def _call(runtime: "Runtime", tool: "AnyTool", arguments: HookInput) -> HookInput:
    named = arguments.get("path")
    path = str(runtime.workspace.files.resolve(named)) if isinstance(named, str) else None
    return {"tool": tool.name, "arguments": arguments, "path": path}


async def _run_all(runtime: "Runtime", hooks: list[Hook], facts: HookInput) -> str | None:
    session, root = runtime.subagents.pool.journal, runtime.workspace.files.root
    shell = replace(runtime.workspace.shell, cwd=root, output_limit=4000)
    shell.env = {**shell.env, "PILOTHOUSE_FILE": facts.get("path") or ""}
    usual = {"session": session.session, "agent": runtime.subagents.name, "root": str(root)}
    for hook in hooks:
        with tempfile.TemporaryFile() as given, closing(shell.capture()) as capture:
            given.write(json.dumps({"on": hook.on} | usual | facts).encode() + b"\n")
            given.seek(0)
            ending = await shell.run(hook.run, capture.feed, hook.timeout, stdin=given.fileno())
        said, failure = capture.text().strip(), f"`{one_line(hook.run, 80)}` {ending.description}."
        if ending.code == BLOCKS:
            return said or failure
        if hook.on == "before_tool" and ending.code in _NO_ANSWER:
            return f"{failure} {said}".strip()
        if ending.code != 0:
            session.notify(f"The hook {failure} {clip(said, 400)}".strip(), "warning")
    return None


@asynccontextmanager
async def _as_the_agent(runtime: "Runtime", seen: dict[str, str]) -> AsyncIterator[dict[str, str]]:
    """What a hook rewrites is undone with the turn, and is no reason to read a file again."""
    known = runtime.state.seen | seen
    current, redone = [path for path in known if _digest(path) == known[path]], dict[str, str]()
    async with runtime.workspace.recorder.command("a hook"):
        yield redone
    redone |= {path: now for path in current if (now := _digest(path)) and now != known[path]}
    if redone:
        runtime.journal.record(Reformatted(seen=redone))


def _digest(path: str) -> str | None:
    try:
        status = os.stat(path)  # noqa: PTH116
        fit = status.st_size <= LARGEST_FILE and os.path.isfile(path)  # noqa: PTH113
        return _digest_at(path, status.st_ino, status.st_size, status.st_ctime_ns) if fit else None
    except OSError:
        return None


@lru_cache(maxsize=4096)
def _digest_at(path: str, *_state: int) -> str:
    return digest_of(Path(path).read_bytes())
