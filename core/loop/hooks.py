"""The person's own commands, run around a call, at the end of a turn and when they are needed.

A hook gets JSON on its stdin, and runs in the project's root with no sandbox. Exit code 2 blocks,
with its output as the reason. Any other failure is a warning, except that a `before_tool` hook that
gave no answer blocks too, since it may be a guard.
"""

import json
import os
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from stat import S_ISREG
from typing import Any, Final

from pilothouse.core.base.errors import HaltError
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import clip, one_line
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import Reformatted, Starting
from pilothouse.core.protocol.tool_traits import MCP_PREFIX, traits_of
from pilothouse.core.session.journal import Journal
from pilothouse.core.settings.schema import Hook
from pilothouse.core.system.files import MAX_FILE_BYTES, Files, digest_of
from pilothouse.core.system.processes import ExitStatus
from pilothouse.core.tools.base import AnyTool, Arguments, CallPart, Effect, ToolOutput
from pilothouse.core.workspace.workspace import Workspace

BLOCKING_EXIT_CODE: Final = 2
_NO_ANSWER_EXIT_CODES: Final = (None, 126, 127)
"""It timed out, or could not start."""
_LONGEST_OUTPUT: Final = 4000

HookInput = dict[str, Any]


class Hooks:
    """Runs the hooks for one agent. A method that returns a text returns the reason for a block."""

    def __init__(
        self,
        hooks: Sequence[Hook],
        workspace: Workspace,
        journal: Journal,
        session_journal: Journal,
        agent_name: str | None,
    ) -> None:
        self._hooks = hooks
        self._workspace = workspace
        self._journal = journal
        self._session_journal = session_journal
        self._agent_name = agent_name

    async def before_tool(self, tool: AnyTool, arguments: Arguments) -> str | None:
        for part in tool.parts_of(arguments):
            hooks = self._for_part("before_tool", tool, part)
            if hooks and (reason := await self._run(hooks, self._describe_call(part))):
                return reason
        return None

    async def after_tool(
        self, tool: AnyTool, arguments: Arguments, output: ToolOutput, effect: Effect
    ) -> ToolOutput:
        """Returns the call's result, with what the hooks did and said."""
        result = {"ok": output.ok, "output": output.output}
        runs = [
            (hooks, self._describe_call(part) | result)
            for part in tool.parts_of(arguments)
            # A formatter would fail on a file that is gone.
            if not part.removes_file and (hooks := self._for_part("after_tool", tool, part))
        ]
        if not runs:
            return output
        rewritten: dict[str, str] = {}
        try:
            if effect == "change":
                async with self.as_the_agent(output.seen) as rewritten:
                    objection = await self._objections(runs)
            else:
                objection = await self._objections(runs)
        except HaltError:
            # The turn is about to fail, but the call has been made, and its result must say so.
            return replace(output, output=f"{output.output}\nThe person's hook could not run.")
        return with_objection(output, rewritten, objection, self._workspace.files)

    @property
    def any_at_turn_end(self) -> bool:
        """They are for the main agent only."""
        return self._agent_name is None and bool(self._at("turn_end"))

    async def at_turn_end(self) -> str | None:
        async with self.as_the_agent({}):
            return await self._run(self._at("turn_end"), {"text": self._journal.state.last_words})

    @property
    def any_on_attention(self) -> bool:
        return bool(self._at("attention"))

    async def on_attention(self, hook_input: HookInput) -> None:
        with suppress(HaltError):  # The turn's result gives the cause.
            await self._run(self._at("attention"), hook_input)

    def warn_of_unknown_tools(self, tools: Sequence[AnyTool]) -> None:
        """A guard with a misspelt tool would never run."""
        patterns = dict.fromkeys(pattern for hook in self._hooks for pattern in hook.tools)
        for pattern in patterns:
            may_come_later = pattern.startswith(MCP_PREFIX) or traits_of(pattern).optional
            if may_come_later or any(_matches(tool.names, pattern) for tool in tools):
                continue
            hint = suggestion(pattern.lower(), [tool.name for tool in tools])
            self._journal.notify(f"A hook names {pattern!r}, which is no tool. {hint}", "warning")

    def _at(self, moment: str) -> list[Hook]:
        return [hook for hook in self._hooks if hook.on == moment]

    def _for_part(self, moment: str, tool: AnyTool, part: CallPart) -> list[Hook]:
        names = (tool.name, *part.tool.names)
        return [
            hook
            for hook in self._at(moment)
            if any(_matches(names, pattern) for pattern in hook.tools)
        ]

    def _describe_call(self, part: CallPart) -> HookInput:
        name = part.tool.path_touched(part.arguments)
        return {
            "tool": part.tool.name,
            "arguments": part.arguments.model_dump(mode="json", exclude_unset=True),
            "path": None if name is None else str(self._workspace.files.resolve(name)),
        }

    async def _objections(self, runs: list[tuple[list[Hook], HookInput]]) -> str:
        reasons = [await self._run(hooks, hook_input) for hooks, hook_input in runs]
        return "\n".join(dict.fromkeys(filter(None, reasons)))

    async def _run(self, hooks: list[Hook], hook_input: HookInput) -> str | None:
        """Runs them in order, until one blocks."""
        for hook in hooks:
            status, output = await self._run_one(hook, hook_input)
            failure = f"`{one_line(hook.run, 80)}` {status.description}."
            if status.code == BLOCKING_EXIT_CODE:
                return output or failure
            if hook.on == "before_tool" and status.code in _NO_ANSWER_EXIT_CODES:
                return f"{failure} {output}".strip()
            if status.code != 0:
                warning = f"The hook {failure} {clip(output, 400)}".strip()
                self._session_journal.notify(warning, "warning")
        return None

    async def _run_one(self, hook: Hook, hook_input: HookInput) -> tuple[ExitStatus, str]:
        # Not `record_intent`, which would store a session that has only asked for trust so far.
        self._journal.record(Starting(work="hook", subject=hook.run))
        self._journal.require_go_ahead()
        root = self._workspace.files.root
        env = {**self._workspace.shell.env, "PILOTHOUSE_FILE": hook_input.get("path") or ""}
        shell = replace(self._workspace.shell, cwd=root, env=env, output_limit=_LONGEST_OUTPUT)
        common = {
            "on": hook.on,
            "session": self._session_journal.session,
            "agent": self._agent_name,
            "root": str(root),
        }
        with tempfile.TemporaryFile() as stdin, closing(shell.capture()) as capture:
            stdin.write(json.dumps(common | hook_input).encode() + b"\n")
            stdin.seek(0)
            status = await shell.run(hook.run, capture.feed, hook.timeout, stdin=stdin.fileno())
        return status, capture.text().strip()

    @asynccontextmanager
    async def as_the_agent(self, just_seen: dict[str, str]) -> AsyncIterator[dict[str, str]]:
        """What a hook rewrites is undone with the turn, and is no reason to read a file again.

        The result is filled on leaving, with the new digest of each such file that the model knew.
        """
        known = self._journal.state.seen.digests | just_seen
        up_to_date = [path for path, digest in known.items() if _digest(path) == digest]
        rewritten: dict[str, str] = {}
        recorder = self._workspace.recorder
        # A formatter works on what the agent has just written.
        paths = [recorder.store.root / path for path in recorder.log.written_in_this_turn]
        async with recorder.around_tool("a hook", paths):
            yield rewritten
        for path in up_to_date:
            digest = _digest(path)
            if digest and digest != known[path]:
                rewritten[path] = digest
        if rewritten:
            self._journal.record(Reformatted(seen=rewritten))


class AttentionHooks:
    """Runs the hooks for a question or a result in the background, so that neither waits."""

    def __init__(self, hooks: Hooks, journal: Journal) -> None:
        self._hooks = hooks
        self._journal = journal
        self._supervisor = Supervisor(journal.notify_error)
        if hooks.any_on_attention:
            journal.watchers.append(self._watch)

    async def close(self) -> None:
        if self._hooks.any_on_attention:
            self._journal.watchers.remove(self._watch)
        await self._supervisor.wait()

    def _watch(self, event: Event) -> None:
        if event.type == "question_asked":
            self._start({"question": event.question.kind, "agent": event.agent})
        elif event.type == "result":
            self._start({"status": event.status, "text": event.text})

    def _start(self, hook_input: HookInput) -> None:
        self._supervisor.start(self._hooks.on_attention(hook_input), "an attention hook")


def with_objection(
    output: ToolOutput, rewritten: dict[str, str], objection: str, files: Files
) -> ToolOutput:
    """Returns a call's result, with the files that hooks rewrote and what they have against it."""
    text = output.output
    if rewritten:
        names = ", ".join(files.display_path(Path(path)) for path in rewritten)
        text += f"\nThe person's hook then rewrote {one_line(names)}."
    if objection:
        text += f"\nThe call was made, but the person's hook objects: {objection}"
    ok = output.ok and not objection
    return replace(output, output=text, seen=output.seen | rewritten, ok=ok)


def _matches(names: Sequence[str], pattern: str) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for name in names)


def _digest(path: str) -> str | None:
    try:
        status = os.stat(path)  # noqa: PTH116 - It runs for every file seen, and Path is slow.
        if status.st_size > MAX_FILE_BYTES or not S_ISREG(status.st_mode):
            return None
        return _cached_digest(path, (status.st_ino, status.st_size, status.st_ctime_ns))
    except OSError:
        return None


@lru_cache(maxsize=4096)
def _cached_digest(path: str, _version: tuple[int, int, int]) -> str:
    return digest_of(Path(path).read_bytes())
