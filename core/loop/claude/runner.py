"""Starts Claude Code's hooks for one agent, outside the sandbox, and gathers their answers.

- All the hooks that match run at once, and the same command only once.
- One that is `async` is not waited for, and decides nothing. Its words reach the model later.
- `$CLAUDE_PROJECT_DIR` is the tree that the agent works in, so that a formatter or a check acts on
  a worktree, and not on the tree that it came from.
- A script runs only as it was when the hooks were read. Where a worktree lacks that version, the
  project's own is run. If that has changed too, the hook is left out, and a guard asks instead.
"""

import asyncio
import json
import re
import shlex
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import HaltError
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import clean
from pilothouse.core.loop.claude.answers import HookAnswer, joined, read_answer
from pilothouse.core.messages.types import Json
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import Starting
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.settings.claude.hook import ClaudeHook, HookEvent, HookSet
from pilothouse.core.settings.claude.scripts import (
    PROJECT_VARIABLE,
    is_in_hooks_folder,
    script_digests,
)
from pilothouse.core.workspace.guard import Guard

INSIDE_HOOK: Final = "PILOTHOUSE_IN_HOOK"
"""Set for a hook. A session that a hook starts runs no hook that would start another."""
_SCRIPTS_VARIABLE: Final = "PILOTHOUSE_SCRIPTS_DIR"
_MOST_OUTPUT_BYTES: Final = 8 * 1024 * 1024
_PERMISSION_MODES: Final = {"ask": "default", "edits": "acceptEdits", "auto": "auto"}


@dataclass(frozen=True)
class SessionHooks:
    """What the runners of all a session's agents share."""

    hook_set: HookSet
    project: Path
    """The root from which the hooks were read."""
    journal: Journal
    background: Supervisor


@dataclass(frozen=True)
class HookRunner:
    """Runs hooks in one agent's tree."""

    session: SessionHooks
    guard: Guard
    agent_fields: Json
    """What tells a hook which sub-agent it runs for. Empty for the main one."""

    def matching(self, event: HookEvent, names: Sequence[str] = ()) -> list[ClaudeHook]:
        hooks = self.session.hook_set.hooks
        return [hook for hook in hooks if hook.event == event and hook.matches(names)]

    async def run(self, hooks: Sequence[ClaudeHook], fields: Json) -> HookAnswer:
        distinct = {(hook.command_line, hook.is_async, id(hook.plugin)): hook for hook in hooks}
        awaited = []
        for hook in distinct.values():
            # Not `record_intent`, which would store a session that has only opened so far.
            self.guard.journal.record(Starting(work="hook", subject=hook.command_line))
            self.guard.journal.require_go_ahead()
            if hook.is_async:
                self.session.background.start(self._run_unawaited(hook, fields), "a hook")
            else:
                awaited.append(hook)
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(self._run_one(hook, fields)) for hook in awaited]
        except* HaltError as errors:
            raise errors.exceptions[0] from None
        return joined(task.result() for task in tasks)

    async def _run_unawaited(self, hook: ClaudeHook, fields: Json) -> None:
        with suppress(HaltError):  # The turn's result gives the cause.
            answer = await self._run_one(hook, fields)
            if text := "\n".join(filter(None, (answer.block, answer.context))):
                self.session.journal.queue_note(note("hook_context", text=text))

    async def _run_one(self, hook: ClaudeHook, fields: Json) -> HookAnswer:
        journal = self.session.journal
        folder = await asyncio.to_thread(self._folder_with_scripts_of, hook)
        if folder is None:
            problem = f"The {hook.label} was not run, because its script has changed."
            journal.notify_once(f"{problem} Look at it, and then use /reload.", "warning")
            return HookAnswer(ask=problem if hook.event == "PreToolUse" else "")
        answer = await self._start(hook, fields, folder)
        if answer.failure:
            journal.notify(answer.failure, "warning")
        if answer.message:
            journal.notify(f"A hook says: {answer.message}")
        return answer

    def _folder_with_scripts_of(self, hook: ClaudeHook) -> Path | None:
        has_neighbours = any(map(is_in_hooks_folder, hook.scripts))
        expected = {
            name: digest
            for name, digest in self.session.hook_set.script_digests.items()
            if name in hook.scripts or (has_neighbours and is_in_hooks_folder(name))
        }
        for folder in dict.fromkeys((self.guard.files.root, self.session.project)):
            if script_digests(hook.scripts, folder) == expected:
                return folder
        return None

    async def _start(self, hook: ClaudeHook, fields: Json, scripts_folder: Path) -> HookAnswer:
        variables = self._variables(hook, scripts_folder)
        if scripts_folder != self.guard.files.root:
            hook = _with_the_projects_scripts(hook)
        shell = self.guard.workspace.shell
        # Claude Code starts where its settings are, so a hook's relative paths are from the root.
        shell = replace(shell, cwd=self.guard.files.root, env={**shell.env, **variables})
        stdout = bytearray()

        def keep(chunk: bytes) -> None:
            stdout.extend(chunk[: _MOST_OUTPUT_BYTES - len(stdout)])

        with tempfile.TemporaryFile() as stdin, tempfile.NamedTemporaryFile() as stderr:
            stdin.write(self._input(hook, fields))
            stdin.seek(0)
            script = f"exec 2>>{shlex.quote(stderr.name)}; {_shell_command(hook, variables)}"
            status = await shell.run(script, keep, hook.timeout, stdin=stdin.fileno())
            errors = stderr.read(_MOST_OUTPUT_BYTES)
        return read_answer(hook, status, _decoded(stdout), _decoded(errors))

    def _input(self, hook: ClaudeHook, fields: Json) -> bytes:
        journal = self.session.journal
        may_change = journal.state.mode == "agent"
        common = {
            "session_id": journal.session,
            "transcript_path": str(journal.folder / LOG_NAME),
            "cwd": str(self.guard.files.cwd),
            "permission_mode": _PERMISSION_MODES[self.guard.level] if may_change else "plan",
            "hook_event_name": hook.event,
        }
        # As Claude Code writes it, since many scripts search it with grep.
        whole = common | self.agent_fields | fields
        text = json.dumps(whole, ensure_ascii=False, separators=(",", ":"))
        return f"{text}\n".encode(errors="backslashreplace")

    def _variables(self, hook: ClaudeHook, scripts_folder: Path) -> dict[str, str]:
        variables = {}
        if hook.plugin:
            variables = hook.plugin.variables
            with suppress(OSError):
                hook.plugin.data.mkdir(parents=True, exist_ok=True)
        shell = self.guard.workspace.shell
        if "pilothouse" in hook.command_line and not shell.which("pilothouse"):
            # Commands lose our own virtualenv, but a hook that runs `pilothouse verify` needs it.
            variables["PATH"] = f"{shell.env.get('PATH', '')}:{Path(sys.executable).parent}"
        variables["CLAUDE_PROJECT_DIR"] = str(self.guard.files.root)
        variables[_SCRIPTS_VARIABLE] = str(scripts_folder)
        variables[INSIDE_HOOK] = hook.event
        return variables


def _shell_command(hook: ClaudeHook, variables: dict[str, str]) -> str:
    def fill(found: re.Match[str]) -> str:
        name = found[1]
        if name.startswith("user_config."):
            name = f"CLAUDE_PLUGIN_OPTION_{name.partition('.')[2].upper()}"
        return variables.get(name, found[0])

    if hook.args is not None:
        words = [re.sub(r"\$\{([\w.]+)\}", fill, word) for word in (hook.command, *hook.args)]
        return f"exec {shlex.join(words)}"
    # The shell would leave these alone between single quotes, where Claude Code fills them in.
    plain = r"\$\{(CLAUDE_PLUGIN_ROOT|CLAUDE_PLUGIN_DATA|CLAUDE_PROJECT_DIR)\}"
    return re.sub(plain, lambda found: _if_plain(fill(found), found[0]), hook.command)


def _if_plain(value: str, otherwise: str) -> str:
    return value if shlex.quote(value) == value else otherwise


def _with_the_projects_scripts(hook: ClaudeHook) -> ClaudeHook:
    scripts = "|".join(map(re.escape, hook.scripts))
    folder = f"${{{_SCRIPTS_VARIABLE}}}"

    def moved(text: str) -> str:
        text = re.sub(rf"(?:{PROJECT_VARIABLE})(?=\"?/(?:{scripts}))", folder, text)
        return re.sub(rf"(?<![\w/.-])(?:\./)?(?={scripts})", f"{folder}/", text)

    args = None if hook.args is None else tuple(map(moved, hook.args))
    return replace(hook, command=moved(hook.command), args=args)


def _decoded(output: bytes | bytearray) -> str:
    return clean(output.decode(errors="replace"))
