"""Puts together, from the settings, the main agent and the parts that all agents share."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Final

from pilothouse.core.agents.toolset import agent_tools
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import clean
from pilothouse.core.checks.project_check import ProjectCheck
from pilothouse.core.engine.model_choice import ModelChoice
from pilothouse.core.engine.workspace_assembly import build_guard, build_workspace, claude_paths
from pilothouse.core.extensions.agent_definitions import AgentDefinitions
from pilothouse.core.extensions.discovery import Discovery
from pilothouse.core.extensions.instructions import Instructions
from pilothouse.core.extensions.skills import SkillLibrary
from pilothouse.core.loop.outages import Outages
from pilothouse.core.loop.runtime import PlanApprovals, Runtime, SharedParts, build_runtime
from pilothouse.core.loop.subagents import AgentPool, ResizableSemaphore
from pilothouse.core.prompts.loader import prompt, system_prompt
from pilothouse.core.protocol.commands import SetModel
from pilothouse.core.protocol.plans import Finding, PlanDrafted
from pilothouse.core.providers.endpoint import presets_with
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Questions
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.loading import LoadedSettings
from pilothouse.core.settings.schema import Settings
from pilothouse.core.system.http_client import HttpClientFactory
from pilothouse.core.tools.base import AnyTool
from pilothouse.core.tools.built_in import built_in_tools
from pilothouse.core.tools.skill import SkillTool
from pilothouse.core.tools.web import ProviderWebSearch, WebSearch
from pilothouse.core.workspace.guard import Guard
from pilothouse.core.workspace.workspace import Workspace

if TYPE_CHECKING:
    from pilothouse.core.loop.claude.runner import SessionHooks
    from pilothouse.core.settings.plugins.plugin import Plugin

_TOOL_REMOVED_BY: Final = {"tool(Grep)": "grep", "tool(Glob)": "glob"}
"""By a deny rule. The model is not told of a tool that it may never use."""


@dataclass(frozen=True)
class Extensions:
    """One reading of the user's instructions, skills and agents."""

    instructions: Instructions
    skill_library: SkillLibrary
    definitions: AgentDefinitions

    def read_now(self) -> None:
        """Two of them would otherwise wait until they are needed."""
        _ = self.instructions.files
        _ = self.definitions.all


def read_extensions(launch: Launch, guard: Guard, plugins: "tuple[Plugin, ...]") -> Extensions:
    environ = launch.environ
    discovery = Discovery(
        Home.find(environ),
        guard.workspace.layout.home,
        guard,
        partial(guard.journal.notify_once, level="warning"),
        plugins,
        environ,
    )
    discovery.note_unread_places()
    return Extensions(Instructions(discovery), SkillLibrary(discovery), AgentDefinitions(discovery))


def assemble(
    launch: Launch,
    loaded: LoadedSettings,
    journal: Journal,
    questions: Questions,
    models: ModelChoice,
    on_safety_changed: Callable[[], None],
) -> Runtime:
    settings = loaded.settings
    home = Home.find(launch.environ)
    workspace = build_workspace(launch, settings, journal, on_safety_changed, loaded.claude_hooks)
    _use_plugins(workspace, loaded.plugins)
    workspace.recorder.recover()
    guard = build_guard(home, settings, journal, questions, workspace)
    extensions = read_extensions(launch, guard, loaded.plugins)
    slots = ResizableSemaphore(settings.parallel_agents)

    def is_left_alone() -> bool:
        return launch.detached or not journal.state.watched

    outages = Outages(launch, settings, journal, is_left_alone)
    models.on_switch = outages.wake_all
    has_used_its_approval = launch.revived and journal.state.plan_state.approved is not None
    shared = SharedParts(
        settings=settings,
        plugins=loaded.plugins,
        instructions=extensions.instructions,
        skill_library=extensions.skill_library,
        pool=AgentPool(journal, home, extensions.definitions, slots),
        approvals=PlanApprovals(
            critique=_critique,
            run_workers=_run_plan_workers,
            switch_model=lambda name: models.switch(SetModel(model=name)),
            approved_in_advance=launch.approve_plan and not has_used_its_approval,
        ),
        project_check=ProjectCheck(launch, settings, workspace.project_root, journal.worktree),
        make_agent_tools=agent_tools,
        is_left_alone=is_left_alone,
        outages=outages,
        claude_hooks=_session_hooks(loaded, workspace.project_root, journal),
    )
    appended = f"\n\n{clean(settings.append_system_prompt)}".rstrip()
    return build_runtime(
        shared,
        journal=journal,
        questions=questions,
        workspace=workspace,
        guard=guard,
        router=models.router,
        role=system_prompt(workspace.files.cwd) + _worktree_briefing(journal) + appended,
        small_role=system_prompt(workspace.files.cwd, small=True) + appended,
        tools=_tools(launch, shared, journal),
    )


def use_extensions(
    runtime: Runtime, launch: Launch, loaded: LoadedSettings, extensions: Extensions
) -> None:
    """Puts a new reading of the user's files in the places where `assemble` put the first."""
    shared = runtime.shared
    workspace = runtime.workspace
    _use_plugins(workspace, loaded.plugins, instead_of=shared.plugins)
    workspace.layout.claude_paths[:] = claude_paths(launch, loaded.claude_hooks)
    shared.plugins = loaded.plugins
    shared.instructions = extensions.instructions
    shared.skill_library = extensions.skill_library
    shared.pool.definitions = extensions.definitions
    shared.claude_hooks = _session_hooks(loaded, workspace.project_root, runtime.journal)
    skills = extensions.skill_library.skills
    runtime.toolbox.replace(SkillTool.name, SkillTool(skills) if skills else None)
    runtime.follow_shared_parts()


async def disassemble(runtime: Runtime) -> None:
    """Closes all that `assemble` made."""
    await runtime.close()
    await runtime.toolbox.close()
    await runtime.workspace.recorder.close()
    await runtime.workspace.sandbox.close()
    runtime.workspace.shell.watchdog.close()


def http_clients(launch: Launch, settings: Settings) -> HttpClientFactory:
    return HttpClientFactory(launch.environ, proxy=settings.proxy, ca_bundle=settings.ca_bundle)


def _use_plugins(
    workspace: Workspace, plugins: "Sequence[Plugin]", instead_of: "Sequence[Plugin]" = ()
) -> None:
    if plugins or instead_of:
        from pilothouse.core.engine.plugin_access import use_plugins  # Late: few have any.

        use_plugins(workspace, plugins, instead_of)


def _session_hooks(loaded: LoadedSettings, root: Path, journal: Journal) -> "SessionHooks | None":
    if not (loaded.claude_hooks and loaded.claude_hooks.hooks):
        return None
    from pilothouse.core.loop.claude.runner import SessionHooks  # Late: few have any.

    return SessionHooks(loaded.claude_hooks, root, journal, Supervisor(journal.notify_error))


def _worktree_briefing(journal: Journal) -> str:
    if (worktree := journal.worktree) is None:
        return ""
    link = os.path.relpath(worktree.path.with_name("origin"), worktree.cwd)
    facts = {"branch": worktree.branch, "origin": worktree.origin, "link": link}
    return "\n\n" + prompt("notes/session_worktree", **facts)


async def _critique(runtime: Runtime, draft: PlanDrafted, critics: int) -> Sequence[Finding]:
    from pilothouse.core.agents.reviewers import critique  # Late, for a quick start.

    return await critique(runtime, draft, critics)


async def _run_plan_workers(runtime: Runtime) -> str:
    from pilothouse.core.agents.plan_workers import PlanWorkers  # Late, for a quick start.

    return await PlanWorkers(runtime).run()


def _tools(launch: Launch, shared: SharedParts, journal: Journal) -> list[AnyTool]:
    settings = shared.settings
    http = http_clients(launch, settings)
    tools = built_in_tools(http, shared.pool.home.graphs if settings.code_graph else None)
    if settings.search:
        from pilothouse.core.web.searching import search_problem  # Late: few have one.

        if problem := search_problem(settings.search, launch.environ):
            journal.notify(f"There is no web search. {problem}", "warning")
        else:
            tools.append(WebSearch(settings.search, launch.environ, http))
    else:
        presets = presets_with(settings.providers)
        tools.append(ProviderWebSearch([name for name in presets if presets[name].has_search]))
    if shared.skill_library.skills:
        tools.append(SkillTool(shared.skill_library.skills))
    removed = {_TOOL_REMOVED_BY.get(rule) for rule in settings.deny}
    return [tool for tool in tools if tool.name not in removed]
