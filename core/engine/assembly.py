"""Puts together, from the settings, the parts that a session's turns work with."""

import asyncio
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Final

from pilothouse.core.agents.tool import AgentTool
from pilothouse.core.context.meter import ASSUMED_WINDOW, ContextMeter
from pilothouse.core.extensions.agent_definitions import AgentDefinitions
from pilothouse.core.extensions.discovery import Discovery
from pilothouse.core.extensions.instructions import Instructions
from pilothouse.core.extensions.skills import Recipes
from pilothouse.core.loop.budget import Budget
from pilothouse.core.loop.model_router import ModelRouter
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.subagents import AgentPool, ResizableSemaphore, Subagents
from pilothouse.core.prompts.loader import system_prompt
from pilothouse.core.providers.endpoint import presets_with
from pilothouse.core.safety.destructive import Places, resolved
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
from pilothouse.core.tools.toolbox import Toolbox
from pilothouse.core.tools.web import WebSearch
from pilothouse.core.undo.recorder import ChangeRecorder
from pilothouse.core.web import searching
from pilothouse.core.workspace.guard import Guard
from pilothouse.core.workspace.jobs import Jobs
from pilothouse.core.workspace.rulebook import Rulebook
from pilothouse.core.workspace.workspace import Workspace

_OTHER_KEYS: Final = (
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
    on_change: Callable[[], None] = lambda: None,
) -> Runtime:
    """`on_change` is called when the sandbox has been tested."""
    workspace = _workspace(launch, settings, journal, on_change)
    home, guard = Home.find(launch.environ), _guard(launch, settings, journal, questions, workspace)
    discovery = Discovery(
        home, workspace.layout.home, guard, cache(partial(journal.notify, level="warning"))
    )
    definitions, recipes = AgentDefinitions(discovery), Recipes(discovery)
    skills = [SkillTool(recipes.skills)] if recipes.skills else []
    toolbox = Toolbox([*_tools(launch, settings, journal), *skills])
    window = settings.context_window or ASSUMED_WINDOW
    runtime = Runtime(
        journal=journal,
        questions=questions,
        settings=settings,
        workspace=workspace,
        guard=guard,
        jobs=Jobs(journal, workspace),
        toolbox=toolbox,
        role=system_prompt(workspace.files.cwd),
        instructions=Instructions(discovery),
        recipes=recipes,
        meter=ContextMeter(0, window),
        router=ModelRouter(journal),
        budget=Budget(journal, questions),
        subagents=Subagents(
            AgentPool(
                journal,
                home,
                launch.environ,
                definitions,
                ResizableSemaphore(settings.parallel_agents),
                AgentTool,
            )
        ),
        is_left_alone=lambda: launch.detached or not journal.state.watched,
        approve_plan=launch.approve_plan,
    )
    runtime.use_tools([*toolbox.tools, AgentTool(runtime)])
    return runtime


async def close_runtime(runtime: Runtime) -> None:
    await runtime.jobs.close()
    await runtime.memory.close()
    await runtime.toolbox.close()
    await runtime.workspace.recorder.close()
    await runtime.workspace.sandbox.close()
    runtime.workspace.shell.watchdog.close()


def _tools(launch: Launch, settings: Settings, journal: Journal) -> list[AnyTool]:
    http = HttpClientFactory(launch.environ, proxy=settings.proxy, ca_bundle=settings.ca_bundle)
    tools = built_in_tools(http, Home.find(launch.environ).graphs if settings.code_graph else None)
    if settings.search and (problem := searching.search_problem(settings.search, launch.environ)):
        journal.notify(f"There is no web search. {problem}", "warning")
    elif settings.search:
        tools.append(WebSearch(settings.search, launch.environ, http))
    return tools


def _workspace(
    launch: Launch, settings: Settings, journal: Journal, on_change: Callable[[], None]
) -> Workspace:
    root, home = find_root(cwd := launch.cwd.resolve()), Home.find(launch.environ)
    presets = presets_with(settings.providers).values()
    keys = {one.key_variable or "" for one in (*PRESETS.values(), *presets)} | set(_OTHER_KEYS)
    env = command_environment(launch.environ, keys - set(settings.pass_env), root)

    def mask(saved: Path) -> None:
        asyncio.get_running_loop().run_in_executor(None, journal.redactor.mask_file, saved)

    def tested(sandbox: Sandbox) -> None:
        if sandbox.problem:
            asked = "" if settings.approval == "auto" else " A command that may change things asks."
            journal.notify(f"There is no sandbox: {sandbox.problem}.{asked}", "warning")
        elif not sandbox.shares_loopback:
            journal.notify("nsenter is missing or failed, so each command has its own loopback.")
        on_change()

    shell = Shell(cwd, env, journal.folder.resolve() / "outputs", mask)
    checkpoints = Checkpoints(
        CheckpointStore(root, home.checkpoints, env),
        warn=lambda text: journal.notify(text, "warning"),
    )
    users = Path(launch.environ.get("HOME") or Path.home()).resolve()
    layout = SandboxLayout(
        root,
        users,
        *scratch_folders(launch.environ, users),
        further_paths=tuple(resolved(path, root, users).resolve() for path in settings.paths),
        own_folders=home.private(root),
        open_folders=(shell.outputs, home.config.resolve() / "skills"),
    )
    sandbox = Sandbox(env, wanted=settings.sandbox, on_tested=tested)
    recorder = ChangeRecorder(journal, checkpoints)
    files = Files(cwd, root, user_home(launch.environ))
    return Workspace(files, shell, checkpoints, recorder, sandbox, layout)


def _guard(
    launch: Launch, settings: Settings, journal: Journal, questions: Questions, workspace: Workspace
) -> Guard:
    layout, files = workspace.layout, workspace.files
    rulebook = Rulebook(journal, settings, Home.find(launch.environ).settings, files.root)
    scratch = (*layout.temporary, *layout.caches, *layout.further_paths)
    policy = Policy(
        level=settings.approval,
        rules=(),
        places=Places(files.cwd, files.root, layout.home, scratch),
        further_paths=layout.further_paths,
        own_folders=layout.own_folders,
        open_folders=layout.open_folders,
        hosts=settings.web_hosts,
    )
    return Guard(journal, questions, rulebook, workspace.sandbox, files, policy)
