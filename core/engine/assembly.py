"""Puts together, from the settings, the main agent and the parts that all agents share."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Final

from pilothouse.core.agents.reviewers import critique
from pilothouse.core.agents.tool import AgentTool
from pilothouse.core.checks.project_check import ProjectCheck
from pilothouse.core.engine.model_choice import ModelChoice
from pilothouse.core.extensions.agent_definitions import AgentDefinitions
from pilothouse.core.extensions.discovery import Discovery
from pilothouse.core.extensions.instructions import Instructions
from pilothouse.core.extensions.skills import SkillLibrary
from pilothouse.core.loop.runtime import PlanApprovals, Runtime, SharedParts, build_runtime
from pilothouse.core.loop.subagents import AgentPool, ResizableSemaphore
from pilothouse.core.prompts.loader import system_prompt
from pilothouse.core.protocol.commands import SetModel
from pilothouse.core.providers.endpoint import presets_with
from pilothouse.core.safety.destructive import Places, resolve_word
from pilothouse.core.safety.layout import SandboxLayout, scratch_folders
from pilothouse.core.safety.policy import Policy
from pilothouse.core.safety.sandbox import Sandbox
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Questions
from pilothouse.core.settings.home import Home, user_home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.presets import PRESETS
from pilothouse.core.settings.schema import Settings
from pilothouse.core.system.checkpoint_store import CheckpointStore
from pilothouse.core.system.checkpoints import Checkpoints
from pilothouse.core.system.files import Files
from pilothouse.core.system.http_client import HttpClientFactory
from pilothouse.core.system.repository import find_root
from pilothouse.core.system.shell import Shell, command_environment
from pilothouse.core.tools.base import AnyTool
from pilothouse.core.tools.built_in import built_in_tools
from pilothouse.core.tools.skill import SkillTool
from pilothouse.core.tools.web import WebSearch
from pilothouse.core.undo.recorder import ChangeRecorder
from pilothouse.core.web import searching
from pilothouse.core.workspace.guard import Guard
from pilothouse.core.workspace.rulebook import Rulebook
from pilothouse.core.workspace.workspace import Workspace

_OTHER_SECRET_VARIABLES: Final = (
    "ANTHROPIC_AUTH_TOKEN",
    "GOOGLE_API_KEY",
    "PILOTHOUSE_BASE_URL",
    searching.KEY_VARIABLE,
)


def assemble(
    launch: Launch,
    settings: Settings,
    journal: Journal,
    questions: Questions,
    models: ModelChoice,
    on_sandbox_tested: Callable[[], None],
) -> Runtime:
    home = Home.find(launch.environ)
    workspace = build_workspace(launch, settings, journal, on_sandbox_tested)
    guard = build_guard(home, settings, journal, questions, workspace)
    warn_once = partial(journal.notify_once, level="warning")
    discovery = Discovery(home, workspace.layout.home, guard, warn_once)
    slots = ResizableSemaphore(settings.parallel_agents)
    shared = SharedParts(
        settings=settings,
        instructions=Instructions(discovery),
        skill_library=SkillLibrary(discovery),
        pool=AgentPool(journal, home, AgentDefinitions(discovery), slots),
        approvals=PlanApprovals(
            critique=critique,
            switch_model=lambda name: models.switch(SetModel(model=name)),
            approved_in_advance=launch.approve_plan,
        ),
        project_check=ProjectCheck(launch, settings, workspace.files.root),
        make_agent_tool=AgentTool,
        is_left_alone=lambda: launch.detached or not journal.state.watched,
    )
    return build_runtime(
        shared,
        journal=journal,
        questions=questions,
        workspace=workspace,
        guard=guard,
        router=models.router,
        role=system_prompt(workspace.files.cwd),
        tools=_tools(launch, shared, journal),
    )


async def disassemble(runtime: Runtime) -> None:
    """Closes all that `assemble` made."""
    await runtime.close()
    await runtime.toolbox.close()
    await runtime.workspace.recorder.close()
    await runtime.workspace.sandbox.close()
    runtime.workspace.shell.watchdog.close()


def http_clients(launch: Launch, settings: Settings) -> HttpClientFactory:
    return HttpClientFactory(launch.environ, proxy=settings.proxy, ca_bundle=settings.ca_bundle)


def _tools(launch: Launch, shared: SharedParts, journal: Journal) -> list[AnyTool]:
    settings = shared.settings
    http = http_clients(launch, settings)
    tools = built_in_tools(http, shared.pool.home.graphs if settings.code_graph else None)
    if settings.search:
        if problem := searching.search_problem(settings.search, launch.environ):
            journal.notify(f"There is no web search. {problem}", "warning")
        else:
            tools.append(WebSearch(settings.search, launch.environ, http))
    if shared.skill_library.skills:
        tools.append(SkillTool(shared.skill_library.skills))
    return tools


def build_workspace(
    launch: Launch, settings: Settings, journal: Journal, on_sandbox_tested: Callable[[], None]
) -> Workspace:
    cwd = launch.cwd.resolve()
    root = find_root(cwd)
    home = Home.find(launch.environ)
    env = command_environment(launch.environ, _hidden_variables(settings), root)

    def redact_saved_output(file: Path) -> None:
        asyncio.get_running_loop().run_in_executor(None, journal.redactor.mask_file, file)

    def on_tested(sandbox: Sandbox) -> None:
        _report_self_test(sandbox, settings, journal)
        on_sandbox_tested()

    shell = Shell(cwd, env, journal.folder.resolve() / "outputs", redact_saved_output)
    store = CheckpointStore(root, home.checkpoints, env)
    checkpoints = Checkpoints(store, warn=partial(journal.notify, level="warning"))
    tilde = user_home(launch.environ).resolve()
    layout = SandboxLayout(
        root,
        tilde,
        *scratch_folders(launch.environ, tilde),
        extra_paths=tuple(resolve_word(path, root, tilde).resolve() for path in settings.paths),
        private_folders=home.private(root),
        readable_folders=(shell.outputs, home.config.resolve() / "skills"),
    )
    return Workspace(
        files=Files(cwd, root, user_home(launch.environ)),
        shell=shell,
        checkpoints=checkpoints,
        recorder=ChangeRecorder(journal, checkpoints),
        sandbox=Sandbox(env, wanted=settings.sandbox, on_tested=on_tested),
        layout=layout,
        junit_file=settings.junit,
    )


def _hidden_variables(settings: Settings) -> set[str]:
    """Returns the variables that the model's commands do not get."""
    presets = [*PRESETS.values(), *presets_with(settings.providers).values()]
    keys = {preset.key_variable for preset in presets if preset.key_variable}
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
        hosts=settings.web_hosts,
    )
    rulebook = Rulebook(journal, settings, home.settings, files.root)
    return Guard(journal, questions, rulebook, workspace.sandbox, files, policy)
