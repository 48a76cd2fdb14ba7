"""Tells the model about the project, so that it need not spend its first steps on finding out.

- The briefing is written once, at a session's first turn, and logged. It ends the system prompt,
  which so stays the same for the whole session, resumed or not.
- What has changed by the time a session is resumed goes into a note, at the end of the history.
- Names come from the project, so each is cut to one short line, and lists are capped. A name that
  the model may not read is left out.
"""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.text import one_line
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.prompts.loader import note, prompt
from pilothouse.core.protocol.entries import Briefed, Note
from pilothouse.core.protocol.safety import FileWritten
from pilothouse.core.system.git import GitError
from pilothouse.core.system.git_status import read_status
from pilothouse.core.system.repository import current_branch
from pilothouse.core.system.toolchain import describe_toolchain

_LONGEST_NAME: Final = 80
_LONGEST_COMMAND: Final = 200
_LONGEST_LIST: Final = 600
_LIST_CHARACTERS_PER_WINDOW_TOKEN: Final = 0.02
_NOT_WORTH_LISTING: Final = (".git", ".pilothouse", ".DS_Store", "__pycache__")


class Briefer:
    """Briefs the main agent, once for each time that its session is opened."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._root = runtime.workspace.files.root
        self._checkpoint_at_opening = runtime.state.file_changes.last_checkpoint
        self._is_resumed = bool(runtime.state.history.items)

    async def before_turn(self) -> None:
        runtime = self._runtime
        if self._is_resumed:
            await self._tell_what_changed()
            self._is_resumed = False
        if runtime.state.briefing is None:
            git, folder = await asyncio.gather(self._git_facts(), asyncio.to_thread(self._facts))
            text = prompt("briefing", facts="\n".join(f"- {fact}" for fact in [*git, *folder]))
            runtime.journal.record(Briefed(text=text))
        runtime.measure_preamble()

    async def _git_facts(self) -> list[str]:
        branch = current_branch(self._root)
        if branch is None:
            return ["It is not a git repository."]
        status = await read_status(self._root, self._runtime.workspace.shell.env)
        facts = [f"Branch: {one_line(status.branch if status else branch, _LONGEST_COMMAND)}"]
        if status:
            files = [file for file in status.files if self._may_be_named(self._root / file.path)]
            listing = self._listed([f"{file.code} {file.path}" for file in files])
            facts.append(f"Uncommitted: {listing or 'nothing'}")
        return facts

    def _facts(self) -> list[str]:
        workspace = self._runtime.workspace
        cwd = workspace.files.cwd
        facts = [f"The project's root: {self._root}"] if cwd != self._root else []
        facts.append(f"In the working folder: {self._listed(self._names_in(cwd)) or 'nothing'}")
        for folder in dict.fromkeys((cwd, self._root)):
            if tools := describe_toolchain(folder, workspace.shell.which):
                where = "" if folder == cwd else " at the root"
                facts.append(f"Toolchain{where}: {'; '.join(tools)}")
        return facts + self._check_facts()

    def _check_facts(self) -> list[str]:
        check = self._runtime.shared.project_check
        if check.commands:
            commands = ", ".join(f"`{one_line(run, _LONGEST_COMMAND)}`" for run in check.commands)
            return [f"The project's check, which your change must pass: {commands}"]
        return [
            f"Tests probably run with `{one_line(offer.command, _LONGEST_COMMAND)}`"
            for offer in check.offers()[:1]
        ]

    def _names_in(self, folder: Path) -> list[str]:
        """Folders come first, and hidden names last."""
        names = []
        with suppress(OSError), os.scandir(folder) as entries:
            # Not `entry.is_dir`, which raises for a link that loops.
            names = [entry.name + ("/" if os.path.isdir(entry) else "") for entry in entries]  # noqa: PTH112
        names.sort(key=lambda name: (name.startswith("."), not name.endswith("/"), name))
        # The rest cannot fit, and are only counted.
        first = [name for name in names[:_LONGEST_LIST] if self._may_be_named(folder / name)]
        return first + names[_LONGEST_LIST:]

    async def _tell_what_changed(self) -> None:
        runtime = self._runtime
        facts = await self._git_facts() if current_branch(self._root) else []
        if changed := await self._changed_since_opening():
            facts.append(f"Changed meanwhile, so read these again: {self._listed(changed)}")
        if facts:
            listing = "\n".join(f"- {fact}" for fact in facts)
            runtime.journal.record(Note(text=note("resumed", facts=listing)))

    async def _changed_since_opening(self) -> list[str]:
        recorder = self._runtime.workspace.recorder
        then = self._checkpoint_at_opening
        await recorder.flush()
        now = recorder.log.last_checkpoint
        if then is None or now is None:
            return []
        try:
            changes = await recorder.store.changes(then.tree, now.tree)
        except GitError:
            return []
        # A file tool's write can come after the last checkpoint.
        written = {
            piece.step.path: piece.step.after
            for piece in recorder.log.changes
            if isinstance(piece, FileWritten) and piece.id > then.id
        }
        return [
            change.path
            for change in changes
            if written.get(change.path) != change.after
            and self._may_be_named(self._root / change.path)
        ]

    def _may_be_named(self, path: Path) -> bool:
        if path.name in _NOT_WORTH_LISTING:
            return False
        return self._runtime.guard.policy.judge_read(path, path).effect != "deny"

    def _listed(self, names: Sequence[str]) -> str:
        window = self._runtime.window.size
        room = min(_LONGEST_LIST, window * _LIST_CHARACTERS_PER_WINDOW_TOKEN)
        shown = []
        for name in names:
            short_name = one_line(name, _LONGEST_NAME)
            room -= len(short_name) + len(", ")
            if room < 0:
                break
            shown.append(short_name)
        if len(shown) < len(names):
            shown.append(f"and {len(names) - len(shown):,} more")
        return ", ".join(shown)
