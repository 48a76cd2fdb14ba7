"""The parts that one agent's turns work with, and the one function that puts them together.

A runtime is complete when `build_runtime` returns, and only a reload replaces a field, between
turns. It holds parts, never results: what has happened is in `state`. Only the functions that drive
a turn take the whole runtime. A part is given just the other parts that it needs.
"""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pilothouse.core.base.text import clean
from pilothouse.core.checks.project_check import ProjectCheck
from pilothouse.core.context.meter import ASSUMED_WINDOW, ContextMeter
from pilothouse.core.extensions.agent_definitions import AgentDefinition
from pilothouse.core.extensions.catalog import Catalog
from pilothouse.core.extensions.instructions import Instructions
from pilothouse.core.extensions.skills import SkillLibrary
from pilothouse.core.loop.budget import Budget
from pilothouse.core.loop.compaction import Compactor
from pilothouse.core.loop.hooks import Hooks
from pilothouse.core.loop.model_router import ModelRouter
from pilothouse.core.loop.outages import Outages, OutageWait
from pilothouse.core.loop.small_prompt import (
    MOST_INSTRUCTION_CHARACTERS,
    StandingPrompt,
    small_tool_set,
)
from pilothouse.core.loop.subagents import AgentPool, Subagents
from pilothouse.core.loop.window import ContextWindow, KnownWindows, WindowKey
from pilothouse.core.messages.tokens import preamble_tokens
from pilothouse.core.messages.types import Model
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.protocol.base import Mode
from pilothouse.core.protocol.plans import Finding, PlanDrafted
from pilothouse.core.providers.profiles.profile import DEFAULT_LEVEL, Profiled
from pilothouse.core.recall.indexer import RecallIndexer
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Asker
from pilothouse.core.session.state import State
from pilothouse.core.settings.schema import Settings
from pilothouse.core.tools.base import AnyTool
from pilothouse.core.tools.catalog_search import CatalogSearch
from pilothouse.core.tools.skill import SkillTool
from pilothouse.core.tools.toolbox import Demand, Toolbox
from pilothouse.core.workspace.guard import Guard
from pilothouse.core.workspace.jobs import Jobs
from pilothouse.core.workspace.workspace import Workspace

if TYPE_CHECKING:
    from pilothouse.core.checks.runner import CheckRunner
    from pilothouse.core.checks.side_runs import SideRunCache
    from pilothouse.core.loop.claude.runner import SessionHooks
    from pilothouse.core.loop.claude.turns import ClaudeHooks
    from pilothouse.core.loop.server_mentions import ServerMentions
    from pilothouse.core.settings.plugins.plugin import Plugin


@dataclass
class PlanApprovals:
    """What deciding on a draft, and acting on that, needs from the layers above the loop."""

    critique: Callable[["Runtime", PlanDrafted, int], Awaitable[Sequence[Finding]]]
    """Has this many sub-agents review a draft."""
    run_workers: Callable[["Runtime"], Awaitable[str]]
    """Has workers do the tasks that are ready for them, and gives the report."""
    switch_model: Callable[[str], None]
    """Changes the session's model by name. Raises `UserError`."""
    approved_in_advance: bool
    """From `--approve-plan`."""

    def take_advance_approval(self) -> bool:
        """It holds for one draft only."""
        approved = self.approved_in_advance
        self.approved_in_advance = False
        return approved


@dataclass
class SharedParts:
    """What all the agents of a session have in common."""

    settings: Settings
    plugins: "tuple[Plugin, ...]"
    instructions: Instructions
    skill_library: SkillLibrary
    pool: AgentPool
    approvals: PlanApprovals
    project_check: ProjectCheck
    make_agent_tools: Callable[["Runtime"], list[AnyTool]]
    """Makes the tools with which one agent deals with those above and below it."""
    is_left_alone: Callable[[], bool]
    """Whether nobody watches the run, so that it has nothing better to do than wait."""
    outages: Outages
    server_mentions: "ServerMentions | None" = None
    """None while the session has never had an MCP server."""
    claude_hooks: "SessionHooks | None" = None
    known_windows: KnownWindows = field(default_factory=KnownWindows)
    small_prompt_answers: dict[WindowKey, bool] = field(default_factory=dict)
    side_runs: "SideRunCache" = field(default_factory=dict)


@dataclass(frozen=True)
class Lineage:
    """Where a sub-agent comes from."""

    parent: "Runtime"
    name: str
    definition: AgentDefinition
    is_directed: bool = False
    """Its parent's model is there to hear from it, as it is not in a workflow or a review."""


@dataclass
class Runtime:
    """One agent: the main one, or a sub-agent."""

    shared: SharedParts
    lineage: Lineage | None
    """None for the main agent."""
    journal: Journal
    questions: Asker

    # Acting.
    workspace: Workspace
    guard: Guard
    toolbox: Toolbox
    jobs: Jobs
    hooks: Hooks
    claude_hooks: "ClaudeHooks | None"
    subagents: Subagents

    # Asking the model.
    standing_prompt: StandingPrompt
    catalog: Catalog
    router: ModelRouter
    budget: Budget
    outage_wait: OutageWait
    window: ContextWindow
    compactor: Compactor
    recall: RecallIndexer

    @property
    def state(self) -> State:
        return self.journal.state

    @property
    def settings(self) -> Settings:
        return self.shared.settings

    @property
    def system_prompt(self) -> str:
        briefing = self.shared.pool.journal.state.briefing
        sections = [self.standing_prompt.text]
        if self.catalog.skills.text and not self.standing_prompt.is_small:
            sections.append(prompt("skills", skills=self.catalog.skills.text))
        return "\n\n".join(filter(None, [*sections, briefing]))

    @property
    def name(self) -> str | None:
        return self.lineage.name if self.lineage else None

    @property
    def depth(self) -> int:
        return self.lineage.parent.depth + 1 if self.lineage else 0

    @property
    def mode(self) -> Mode:
        """A sub-agent is read-only unless it is a writer and every agent above it may write."""
        lineage = self.lineage
        if lineage and not (lineage.definition.writes and lineage.parent.may_change):
            return "plan"
        return self.state.mode

    @property
    def may_change(self) -> bool:
        plan_state = self.state.plan_state
        return self.mode == "agent" and not (plan_state.draft or plan_state.undrafted)

    @property
    def is_watched(self) -> bool:
        """Whether a person is there just now. An offer must not hold up a run left alone."""
        return self.questions.attended and not self.shared.is_left_alone()

    @property
    def check_runner(self) -> "CheckRunner":
        from pilothouse.core.checks.runner import CheckRunner  # Late, for a quick start.

        workspace = self.workspace.with_output_limit(self.window.output_limit)
        return CheckRunner(self.journal, workspace, self.guard)

    def skill_variables(self) -> dict[str, str]:
        """Returns what Claude Code fills in in a skill or a command, as it is for this agent."""
        model = self.router.current if self.router.main else None
        level = model.thinking_level if isinstance(model, Profiled) else None
        is_below_low = level in ("off", "minimal")  # Claude Code has neither.
        return {
            "CLAUDE_SESSION_ID": self.shared.pool.journal.session,
            "CLAUDE_PROJECT_DIR": clean(str(self.workspace.files.root)),
            "CLAUDE_EFFORT": "low" if is_below_low else level or DEFAULT_LEVEL,
        }

    def expand_command(self, message: str) -> str:
        """Returns the text that a slash command of the user's stands for. Raises `UserError`."""
        return self.shared.skill_library.expand(message, self.skill_variables())

    def offer_tools(self, source: str, tools: Iterable[AnyTool]) -> None:
        """Offers these in place of the tools that `source` offered before."""
        self.toolbox.offer(source, tools)
        self.measure_preamble()

    def wants_small_prompt(self, model: Model) -> bool | None:
        """None if the user has not decided."""
        if self.settings.small_prompt is not None:
            return self.settings.small_prompt
        own = self.settings.models.get(model.name)
        if own and own.small_prompt is not None:
            return own.small_prompt
        return self.shared.small_prompt_answers.get(self.window.key(model))

    def choose_prompt(self, model: Model) -> None:
        """Chooses the system prompt and the tools that `model` is sent."""
        standing = self.standing_prompt
        was_small = standing.is_small
        standing.is_small = bool(self.wants_small_prompt(model))
        small_set = small_tool_set(self.state) if standing.is_small else None
        have_lists_changed = self.catalog.fit_to(self.window.last_size_of(model))
        demand = Demand(
            window=self.window.last_size_of(model),
            max_tools=model.max_tools if isinstance(model, Profiled) else None,
            wanted=tuple(self.state.loaded_tools.names),
        )
        if (
            self.toolbox.fit_to(_real_name(self.settings, model), small_set, demand)
            or standing.is_small != was_small
            or have_lists_changed
        ):
            self.measure_preamble()
        if standing.is_small and standing.left_out:
            self.journal.notify_once(
                f"The small prompt has no room for {', '.join(map(str, standing.left_out))}. "
                "The model is told to search there instead.",
                "warning",
            )

    async def fit_to(self, model: Model) -> None:
        """For work that measures a request, and sends none. Raises `TurnOver`."""
        await self.window.size_for(model)
        self.choose_prompt(model)
        await self.window.fit_to(model)

    def follow_shared_parts(self) -> None:
        """Makes anew what `build_runtime` made of the user's files, after a reload."""
        shared = self.shared
        self.hooks = Hooks(shared.settings.hooks, self.workspace, self.journal, self.journal, None)
        self.claude_hooks = _claude_hooks(shared, self.guard, self.hooks, None)
        self.compactor.hooks = self.claude_hooks
        earlier = self.standing_prompt
        self.standing_prompt = _standing_prompt(shared, *earlier.roles)
        self.standing_prompt.is_small = earlier.is_small
        self.catalog.use(shared.skill_library, shared.pool.definitions)
        self.offer_tools("agents", shared.make_agent_tools(self))

    def measure_preamble(self) -> None:
        self.window.meter.preamble = preamble_tokens(self.system_prompt, self.toolbox.specs)

    async def close(self) -> None:
        """Ends what belongs to this agent alone. Its workspace and tools may be shared."""
        await self.jobs.close()
        await self.recall.close()


def build_runtime(
    shared: SharedParts,
    *,
    journal: Journal,
    questions: Asker,
    workspace: Workspace,
    guard: Guard,
    router: ModelRouter,
    role: str,
    tools: Sequence[AnyTool],
    small_role: str | None = None,
    lineage: Lineage | None = None,
) -> Runtime:
    """`role` starts the system prompt, and `small_role` the small one, if they differ.

    The tools that reach other agents are added here.
    """
    settings = shared.settings
    parent = lineage.parent if lineage else None
    size = parent.window.size if parent else settings.context_window or ASSUMED_WINDOW
    meter = ContextMeter(preamble=0, window=size)
    window = ContextWindow(
        journal, meter, shared.known_windows, settings.context_window, settings.compact_at
    )
    budget = Budget(journal, questions, parent.budget if parent else None)
    outage_wait = OutageWait(shared.outages, journal, router, budget)
    agent_name = lineage.name if lineage else None
    catalog = _catalog(shared, tools, lineage)
    catalog.fit_to(size)
    hooks = Hooks(settings.hooks, workspace, journal, shared.pool.journal, agent_name)
    claude_hooks = _claude_hooks(shared, guard, hooks, lineage)
    runtime = Runtime(
        shared=shared,
        lineage=lineage,
        journal=journal,
        questions=questions,
        workspace=workspace,
        guard=guard,
        toolbox=Toolbox([*tools, CatalogSearch(catalog)]),
        jobs=Jobs(journal, workspace, can_follow=any(tool.traits.waits_for_jobs for tool in tools)),
        hooks=hooks,
        claude_hooks=claude_hooks,
        subagents=Subagents(shared.pool, journal, has_slot=lineage is not None),
        standing_prompt=_standing_prompt(shared, role, small_role or role),
        catalog=catalog,
        router=router,
        budget=budget,
        outage_wait=outage_wait,
        window=window,
        compactor=Compactor(
            journal,
            window,
            router,
            budget,
            outage_wait,
            uses_model=settings.summarise,
            hooks=claude_hooks,
        ),
        recall=RecallIndexer(journal),
    )
    runtime.offer_tools("agents", shared.make_agent_tools(runtime))
    return runtime


def _claude_hooks(
    shared: SharedParts, guard: Guard, own: Hooks, lineage: Lineage | None
) -> "ClaudeHooks | None":
    if shared.claude_hooks is None:
        return None
    from pilothouse.core.loop.claude.turns import ClaudeHooks  # Late: few have any.

    if lineage is None:
        return ClaudeHooks(shared.claude_hooks, guard, own)
    return ClaudeHooks(shared.claude_hooks, guard, own, lineage.name, lineage.definition.name)


def _real_name(settings: Settings, model: Model) -> str:
    """Returns the model's name, or that of the real model if the settings give one."""
    own = settings.models.get(model.name)
    provider = model.name.partition("/")[0]
    return f"{provider}/{own.same_as}" if own and own.same_as else model.name


def _catalog(shared: SharedParts, tools: Sequence[AnyTool], lineage: Lineage | None) -> Catalog:
    has_skills = any(isinstance(tool, SkillTool) for tool in tools)
    may_delegate = lineage is None or lineage.definition.allows("agent")
    return Catalog(
        shared.skill_library if has_skills else None,
        shared.pool.definitions if may_delegate else None,
    )


def _standing_prompt(shared: SharedParts, role: str, small_role: str) -> StandingPrompt:
    sections = [role, shared.instructions.text]
    instructions, left_out = shared.instructions.within(MOST_INSTRUCTION_CHARACTERS)
    return StandingPrompt(
        full="\n\n".join(filter(None, sections)),
        small="\n\n".join(filter(None, [small_role, instructions])),
        left_out=left_out,
        roles=(role, small_role),
    )
