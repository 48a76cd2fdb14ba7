"""Gives each git command of a command line what it needs, and the rest of the line nothing more.

The line runs in its usual sandbox, where `.git` is read-only, with a stand-in for `git` first on
its `PATH`. For each git command that it starts, in this order:

1. The command is judged again, with its real arguments and its aliases expanded. One that needs
   nothing runs where it is. One that the approval does not cover is refused.
2. The repository is recorded (`safety/git/inspection.py`).
3. The command runs in a sandbox of its own, with its `rights`. It signs, and signs in, through
   `credentials`. The user's hooks run in that sandbox too.
4. Whatever it left in the repository that would run a program later is taken out.

A command that may write the config or reach a remote gets our variables and a few of the line's,
because so many variables make git run a program. Any other gets all of the line's.
"""

import asyncio
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final

from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.errors import SandboxError
from pilothouse.core.safety.git.command_line import GitCommand, parse_git
from pilothouse.core.safety.git.grants import GitGrant
from pilothouse.core.safety.git.inspection import Inspection
from pilothouse.core.safety.git.kinds import (
    closed_reason,
    discard_reason,
    kind_of,
    may_run_hooks_remotely,
    writes_config,
)
from pilothouse.core.safety.git.tree_hooks import listed_names
from pilothouse.core.safety.layout import Confinement, SandboxLayout
from pilothouse.core.safety.mounts import Mount, access_at
from pilothouse.core.safety.sandbox import Sandbox
from pilothouse.core.system.processes import ExitStatus
from pilothouse.core.system.shell import Shell
from pilothouse.core.workspace.git.channel import ProgramRequest, serving, write_stand_in
from pilothouse.core.workspace.git.client import VARIABLE
from pilothouse.core.workspace.git.config import GitConfig, read_config
from pilothouse.core.workspace.git.credentials import Credentials
from pilothouse.core.workspace.git.launch import launch_git
from pilothouse.core.workspace.git.rights import GitSite, Rights, rights_of
from pilothouse.core.workspace.git.stashes import Stashes

_HARMLESS_VARIABLES: Final = (
    r"GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL|DATE)|GIT_LFS_SKIP_(SMUDGE|PUSH)|GIT_MERGE_AUTOEDIT"
    r"|GIT_TRACE|GIT_TERMINAL_PROMPT|HUSKY|LEFTHOOK|SKIP|CI|LANG|LC_ALL|TZ|NO_COLOR|TERM|COLUMNS"
)
_NEVER_NEEDED: Final = ("GIT_PAGER", "GIT_EDITOR")
"""The line's own may be left out without a word, since ours do what those are set for."""
_GIT_FUNCTION: Final = "BASH_FUNC_git%%"
"""The variable in which bash hands on a function named `git`."""
_REFUSED: Final = 128
"""Git's own exit code for a fatal error."""


@dataclass(frozen=True)
class GitLine:
    """A command line with approved git commands on it, and the workspace that it runs in."""

    sandbox: Sandbox
    shell: Shell
    layout: SandboxLayout
    confinement: Confinement
    had_repository: bool
    """The project's repository is older than the session, so its settings are the user's."""
    stashes: Stashes

    @property
    def grant(self) -> GitGrant:
        assert self.confinement.git is not None
        return self.confinement.git

    async def run(
        self, command: str, sink: Callable[[bytes], object], timeout: float | None
    ) -> ExitStatus:
        """Raises `SandboxError` if it cannot start."""
        try:
            self.shell.outputs.mkdir(parents=True, exist_ok=True)
            folder = Path(tempfile.mkdtemp(prefix="git-", dir=self.shell.outputs)).resolve()
            stand_in = write_stand_in(folder / "bin/git", self.shell.which("git") or "/usr/bin/git")
        except OSError as error:
            raise SandboxError(f"Git cannot be set up in the sandbox ({error}).") from None
        env = {
            **self.shell.env,
            "PATH": f"{stand_in.parent}:{self.shell.env.get('PATH', os.defpath)}",
            # The line may set a `PATH` of its own, as `bash -l` does.
            _GIT_FUNCTION: f'() {{ {shlex.quote(str(stand_in))} "$@"; }}',
        }
        layout = self.layout.adjusted(lambda mounts: [*mounts, Mount(folder, "read")])
        relay = _Relay(replace(self, layout=layout), folder)
        try:
            async with serving(replace(self.shell, env=env), relay.handle) as shell:
                return await self.sandbox.run(
                    shell,
                    self._functions_for_full_paths() + command,
                    sink,
                    timeout,
                    layout=layout,
                    confinement=self.confinement,
                )
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _functions_for_full_paths(self) -> str:
        """`/usr/bin/git` is not looked up on the `PATH`, but a bash function may be so named."""
        names = {each.part.written[0].text for each in self.grant.parts}
        paths = sorted(name for name in names if re.fullmatch(r"/[\w./-]+", name))
        return "".join(f'{path}() {{ git "$@"; }}; ' for path in paths)


class _Relay:
    """Answers the requests of one command line."""

    def __init__(self, line: GitLine, folder: Path) -> None:
        self._line = line
        self._folder = folder
        self._env = line.shell.env
        folders = self._env.get("PATH", os.defpath).split(os.pathsep)
        mounts = line.layout.mounts(Confinement(writes=True))
        self._safe_folders = [
            name
            for name in folders
            if name.startswith("/") and access_at(Path(os.path.realpath(name)), mounts) != "write"
        ]
        """The part of the `PATH` where the model cannot have put a program."""
        self._outside_env = {**self._env, "PATH": os.pathsep.join(self._safe_folders)}
        self._git = shutil.which("git", path=self._outside_env["PATH"])

    async def handle(self, request: ProgramRequest) -> int | None:
        try:
            return await self._handle(request) if request.program == "git" else None
        except (OSError, SandboxError) as error:
            await request.say(f"This git command could not be carried out. {error}")
            return _REFUSED

    async def _handle(self, request: ProgramRequest) -> int | None:
        line = self._line
        if stand_in := line.layout.stand_in:
            arguments = [stand_in.real_word(word) for word in request.arguments]
            request = replace(request, cwd=stand_in.real(request.cwd), arguments=arguments)
        command = parse_git(request.arguments)
        if kind_of(command) in ("read", "files") or self._git is None:
            return None
        folder = Path(os.path.realpath(command.folder(request.cwd)))
        mounts = line.layout.mounts(line.confinement)
        site = GitSite(line.layout, mounts, line.grant.outside, folder, line.had_repository)
        config = await read_config(site.tree, self._outside_env)
        command = config.expand_alias(command)
        kind = kind_of(command)
        if kind in ("read", "files"):
            return None
        refusal = self._refusal(command, request)
        # Such as a scratch repository that a script has made. Only signing would need our help.
        is_open = kind == "local" and site.can_write(site.repository) and not site.outside
        if is_open and (refusal or not config.may_sign(command)):
            return None
        if refusal:
            await request.say(f"Not run: git {shlex.join(request.arguments)}. {refusal}")
            return _REFUSED
        async with line.stashes.taking_turns(command, line.layout.root, site.repository) as added:
            request = replace(request, arguments=[*request.arguments, *added])
            return await self._run_inspected(command, request, site, config)

    def _refusal(self, command: GitCommand, request: ProgramRequest) -> str:
        if reason := closed_reason(command):
            return reason
        if not self._line.grant.covers(command, request.cwd):
            effect = "It reaches a remote." if kind_of(command) == "remote" else ""
            effect = discard_reason(command, request.cwd) or effect or "It changes the repository."
            spelt_out = shlex.join(["git", command.subcommand, *command.arguments])
            return f"{effect} The command line did not show that. Send it as `{spelt_out}`."
        if kind_of(command) == "remote" and (names := self._own_git_variables(request)):
            return (
                f"{', '.join(names)} cannot be set for a command that reaches a remote. "
                'Leave that out, or set access to "full".'
            )
        if may_run_hooks_remotely(command):
            line = self._line
            if changed := line.layout.hook_state() - line.grant.hooks:
                return (
                    f"Git's hooks have changed since this line began: {listed_names(changed)}. "
                    "Send it as a command of its own."
                )
        return ""

    async def _run_inspected(
        self, command: GitCommand, request: ProgramRequest, site: GitSite, config: GitConfig
    ) -> int:
        assert self._git is not None
        opens_config = writes_config(command) and not self._own_git_variables(request)
        rights = rights_of(command, site, config.addresses(command), opens_config=opens_config)
        trees = (*site.trees, site.tree)
        inspections = [Inspection(each, self._git, trees) for each in rights.repositories]
        if not site.belongs_to_project:
            config = config.without_local_settings()

        def clean() -> list[str]:
            found = [each.clean(config_was_open=opens_config) for each in inspections]
            return [phrase for phrases in found for phrase in phrases]

        try:
            env = self._variables(command, request, is_strict=opens_config)
            code = await self._run(command, request, env, rights, config)
        finally:
            removed = await uncancellable(asyncio.to_thread(clean))
        if removed:
            await request.say(
                f"Took out {', '.join(removed)}. What could make git run a program later is "
                'closed to you. If the person wants it, set access to "full".'
            )
        if note := self._note_on(command, site, config, code):
            await request.say(note)
        return code

    async def _run(
        self,
        command: GitCommand,
        request: ProgramRequest,
        env: dict[str, str],
        rights: Rights,
        config: GitConfig,
    ) -> int:
        line = self._line
        is_remote = kind_of(command) == "remote"
        signs_in = is_remote and line.grant.credentials
        credentials = Credentials(
            config, self._outside_env, line.layout.home, self._folder, signs_in
        )
        layout = line.layout.adjusted(rights.apply)
        if signs_in:
            netrc = Path(os.path.realpath(line.layout.home / ".netrc"))  # Git reads it itself.
            layout = layout.adjusted(lambda mounts: [m for m in mounts if m.path != netrc])
        confinement = replace(line.confinement, network=line.confinement.network or is_remote)

        errors: list[bytes] = []

        async def run_confined(shell: Shell, script: str) -> ExitStatus:
            return await line.sandbox.run(
                shell, script, errors.append, None, layout=layout, confinement=confinement
            )

        # Not the line's shell, whose `PATH` may lead to a `bash` of the model's.
        shell = Shell(
            line.layout.root, self._outside_env, line.shell.outputs, watchdog=line.shell.watchdog
        )
        async with serving(shell, credentials.handle) as shell:
            env = credentials.variables(env) | {VARIABLE: shell.env[VARIABLE]}
            status = await launch_git(
                str(self._git), request, env, shell, self._folder, run_confined
            )
        if errors:
            await request.say(b"".join(errors).decode(errors="replace").strip())
        return _REFUSED if status.code is None else status.code

    def _variables(
        self, command: GitCommand, request: ProgramRequest, *, is_strict: bool
    ) -> dict[str, str]:
        if is_strict:
            # A hook may need the project's own programs, but they must not stand in for git's.
            path = dict.fromkeys([*self._safe_folders, *self._env.get("PATH", "").split(":")])
            harmless = {
                name: value
                for name, value in request.env.items()
                if re.fullmatch(_HARMLESS_VARIABLES, name)
            }
            return {**self._env, **harmless, "PATH": os.pathsep.join(filter(None, path))}
        env = {name: value for name, value in request.env.items() if name != _GIT_FUNCTION}
        folders = env.get("PATH", os.defpath).split(os.pathsep)
        env["PATH"] = os.pathsep.join(name for name in folders if name != f"{self._folder}/bin")
        # Our variables for running unattended would beat an editor that the command names.
        keys = [setting.partition("=")[0].lower() for setting in command.settings]
        for key, name in (
            ("core.editor", "GIT_EDITOR"),
            ("sequence.editor", "GIT_SEQUENCE_EDITOR"),
        ):
            if key in keys and env.get(name) == self._env.get(name):
                env.pop(name, None)
        return env

    def _own_git_variables(self, request: ProgramRequest) -> list[str]:
        """Names those that the line has set, and that may change what git runs or works on."""
        return [
            name
            for name, value in request.env.items()
            if name.startswith("GIT_") and value != self._env.get(name)
            if name not in _NEVER_NEEDED and not re.fullmatch(_HARMLESS_VARIABLES, name)
        ]

    def _note_on(self, command: GitCommand, site: GitSite, config: GitConfig, code: int) -> str:
        """Names a cause of trouble that git's own output would not."""
        if code and kind_of(command) == "remote" and not self._line.grant.credentials:
            return (
                "A `network` rule allowed this, so git had no credentials. `git_remote` gives them."
            )
        has_hook = config.get("core.hookspath") or (site.repository / "hooks/pre-push").exists()
        has_large_files = any((site.repository / "lfs/objects").glob("*/*/*"))
        if command.subcommand == "push" and has_large_files and not has_hook:
            return (
                "Git LFS has no pre-push hook here, and hooks are closed to you, so no large "
                "files were sent. If these commits have any, run `git lfs push --all REMOTE`."
            )
        return ""
