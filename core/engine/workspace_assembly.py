"""Puts together, from the settings, the project's workspace and its guard.

`pilothouse verify` needs only these, so nothing here may import the tools or an HTTP client.
"""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Final

from pilothouse.core.providers.endpoint import presets_with
from pilothouse.core.safety.destructive import Places, resolve_word
from pilothouse.core.safety.git.config_files import user_config_files
from pilothouse.core.safety.git.tree_hooks import HookPath
from pilothouse.core.safety.layout import SandboxLayout
from pilothouse.core.safety.policy import Policy
from pilothouse.core.safety.sandbox import Sandbox
from pilothouse.core.safety.tool_settings import settings_files
from pilothouse.core.safety.toolchains import temporary_folders, tool_caches
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Questions
from pilothouse.core.settings.claude_places import (
    HOOKS_FOLDER,
    claude_folder,
    claude_settings_files,
)
from pilothouse.core.settings.home import Home, user_home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.presets import PRESETS, SEARCH_KEY_VARIABLE
from pilothouse.core.settings.schema import Settings
from pilothouse.core.system.checkpoint_store import CheckpointStore
from pilothouse.core.system.checkpoints import Checkpoints
from pilothouse.core.system.files import Files
from pilothouse.core.system.repository import find_root
from pilothouse.core.system.shell import Shell, command_environment
from pilothouse.core.undo.recorder import ChangeRecorder
from pilothouse.core.workspace.git.known_hooks import KnownHooks
from pilothouse.core.workspace.guard import Guard
from pilothouse.core.workspace.rulebook import Rulebook
from pilothouse.core.workspace.workspace import Workspace

if TYPE_CHECKING:
    from pilothouse.core.settings.claude.hook import HookSet
    from pilothouse.core.workspace.origin import Origin

_OTHER_SECRET_VARIABLES: Final = (
    "ANTHROPIC_CUSTOM_HEADERS",
    "PILOTHOUSE_BASE_URL",
    SEARCH_KEY_VARIABLE,
)


def build_workspace(
    launch: Launch,
    settings: Settings,
    journal: Journal,
    on_safety_changed: Callable[[], None],
    claude_hooks: "HookSet | None" = None,
) -> Workspace:
    """`on_safety_changed` is called when the sandbox is tested, and as checkpoints fail or mend."""
    cwd = launch.cwd.resolve()
    root = find_root(cwd)
    home = Home.find(launch.environ)
    tilde = user_home(launch.environ).resolve()
    env = command_environment(launch.environ, _hidden_variables(settings), root)
    project = root
    origin = None
    if worktree := journal.worktree:
        from pilothouse.core.workspace.origin import Origin  # Late, for a quick start.

        cwd = worktree.cwd
        root = worktree.path
        origin = Origin(worktree.origin, root, tilde)
        env = origin.variables(env, cwd)

    def redact_saved_output(file: Path) -> None:
        asyncio.get_running_loop().run_in_executor(None, journal.redactor.mask_file, file)

    def on_tested(sandbox: Sandbox) -> None:
        _report_self_test(sandbox, settings, journal)
        on_safety_changed()

    outputs = journal.folder.resolve() / "outputs"
    shell = Shell(cwd, env, outputs, redact_saved_output, require_go_ahead=journal.require_go_ahead)
    store = CheckpointStore(root, home.checkpoints, env)
    checkpoints = Checkpoints(
        store,
        warn=partial(journal.notify, level="warning"),
        inform=journal.notify,
        on_problem_changed=on_safety_changed,
    )
    layout = SandboxLayout(
        root,
        tilde,
        temporary_folders(launch.environ),
        tool_caches(launch.environ, tilde),
        settings_files(launch.environ, tilde),
        extra_paths=tuple(resolve_word(path, project, tilde).resolve() for path in settings.paths),
        private_folders=home.private(root),
        readable_folders=(shell.outputs, home.config.resolve() / "skills"),
        git_config_files=user_config_files(launch.environ, tilde),
        claude_paths=list(claude_paths(launch, claude_hooks)),
    )
    files = Files(cwd, root, user_home(launch.environ))
    if origin:
        layout = _around_worktree(layout, origin, home)
        files = replace(files, project=origin.root if origin.is_replaced else None)
    return Workspace(
        files=files,
        origin=origin,
        shell=shell,
        checkpoints=checkpoints,
        recorder=ChangeRecorder(journal, checkpoints, cwd, env),
        sandbox=Sandbox(env, wanted=settings.sandbox, on_tested=on_tested),
        layout=layout,
        junit_file=settings.junit,
        had_repository=(root / ".git").exists(),
        known_hooks=KnownHooks(layout.hook_state(), partial(journal.notify, level="warning")),
    )


def claude_paths(launch: Launch, hook_set: "HookSet | None") -> Iterator[HookPath]:
    for file in claude_settings_files(launch.environ, Path()):
        yield HookPath(file, "holds the person's rules and hooks", is_gits=False, is_closed=True)
    if not (hook_set and hook_set.hooks):
        return
    paths = [claude_folder(launch.environ) / "hooks", Path(HOOKS_FOLDER)]
    for hook in hook_set.hooks:
        paths += map(Path, hook.scripts)
        if hook.plugin:
            paths.append(hook.plugin.root / "hooks")
    for path in dict.fromkeys(paths):
        yield HookPath(path, "is part of the person's hooks", is_gits=False)


def _around_worktree(layout: SandboxLayout, origin: "Origin", home: Home) -> SandboxLayout:
    all_worktrees = origin.worktree.parent.parent
    return replace(
        layout,
        read_only=(origin.root, home.data.resolve(), all_worktrees),
        origins=(origin.root,),
    )


def _hidden_variables(settings: Settings) -> set[str]:
    """Returns the variables that the model's commands do not get."""
    presets = [*PRESETS.values(), *presets_with(settings.providers).values()]
    keys = {variable for preset in presets for variable in preset.secret_variables}
    return keys.union(_OTHER_SECRET_VARIABLES) - set(settings.pass_env)


def _report_self_test(sandbox: Sandbox, settings: Settings, journal: Journal) -> None:
    if sandbox.problem:
        warning = f"There is no sandbox: {sandbox.problem}."
        if settings.approval != "auto":
            warning += " A command that may change things asks."
        journal.notify(warning, "warning")
    elif not sandbox.shares_loopback:
        journal.notify("nsenter is missing or failed, so each command has its own loopback.")


def build_guard(
    home: Home, settings: Settings, journal: Journal, questions: Questions, workspace: Workspace
) -> Guard:
    layout = workspace.layout
    files = workspace.files
    scratch = (*layout.temporary, *layout.caches, *layout.extra_paths)
    policy = Policy(
        level=settings.approval,
        rules=(),
        places=Places(files.cwd, files.root, layout.home, scratch),
        extra_paths=layout.extra_paths,
        private_folders=layout.private_folders,
        readable_folders=layout.readable_folders,
        plugins=layout.plugins,
        key_file=home.keys.resolve(),
        hosts=settings.web_hosts,
        outside_reads=settings.outside_reads,
    )
    rulebook = Rulebook(journal, settings, home.settings, workspace.project_root)
    return Guard(journal, questions, rulebook, workspace, policy)
