"""Makes the runtime of a sub-agent. It runs the same loop, with no more rights than its parent."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.errors import UserError
from pilothouse.core.context.meter import ContextMeter
from pilothouse.core.extensions.agent_definitions import AgentDefinition
from pilothouse.core.loop.budget import Budget
from pilothouse.core.loop.ending import end_turn
from pilothouse.core.loop.model_router import ModelRouter
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.subagents import DEEPEST, AgentPool, Subagents
from pilothouse.core.messages.types import Assistant, ToolResult
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.protocol.agents import AgentSpent
from pilothouse.core.protocol.calls import describe_call
from pilothouse.core.protocol.codec import encode
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import AssistantMessage, LogEntry, Note, Result, ToolFinished
from pilothouse.core.protocol.live import AgentEvents, AgentProgress
from pilothouse.core.protocol.replies import Spent, calls_of
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import SubagentAsker
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.tools.toolbox import Toolbox
from pilothouse.core.workspace.guard import Guard
from pilothouse.core.workspace.jobs import Jobs
from pilothouse.core.workspace.workspace import Workspace


def open_log(parent: Runtime, name: str, *, forked: bool) -> Journal:
    """Raises `UserError` if it cannot be stored."""
    pool = parent.subagents.pool
    journal = Journal(path := pool.folder_of(name) / LOG_NAME, parent.journal.redactor)
    if path.exists():
        journal.resume()
        if journal.state.in_turn:
            end_turn(journal, "interrupted", "")
    else:
        journal.begin(parent.workspace.files.cwd)
        for entry in _inherited(parent) if forked else ():
            journal.record(entry)
    if problem := journal.save_problem() or pool.journal.save_problem():
        journal.close()
        raise UserError(problem)
    return journal


@asynccontextmanager
async def open_child(
    parent: Runtime, name: str, kind: AgentDefinition, journal: Journal, workspace: Workspace
) -> AsyncIterator[Runtime]:
    pool, depth = parent.subagents.pool, parent.subagents.depth + 1
    questions = SubagentAsker(parent.questions, name, parent.questions.attended)
    offered = (one for one in parent.toolbox.tools if not one.traits.starts_agents)
    toolbox = Toolbox(tool for tool in offered if kind.allows(*tool.names))
    workspace = replace(workspace, shell=replace(workspace.shell))
    child = Runtime(
        journal=journal,
        questions=questions,
        guard=replace(guard_in(parent, workspace), journal=journal, questions=questions),
        jobs=Jobs(journal, workspace),
        settings=parent.settings,
        workspace=workspace,
        toolbox=toolbox,
        role=prompt("child", cwd=workspace.files.cwd, role=kind.role),
        recipes=parent.recipes,
        instructions=parent.instructions,
        meter=ContextMeter(0, parent.meter.window),
        router=_router(parent.router, kind, journal),
        budget=Budget(journal, questions, parent.budget),
        subagents=Subagents(pool, name, depth),
        may_write=lambda: kind.writes and parent.may_change,
        is_left_alone=parent.is_left_alone,
    )
    if depth < DEEPEST and kind.allows("agent"):
        child.use_tools([*child.toolbox.tools, pool.agent_tool(child)])
    child.budget.change(kind.limits or {})
    journal.watchers.append(partial(_pass_up, parent.journal, name))
    journal.watchers.append(partial(_show, pool, child))
    pool.journals[name] = journal
    try:
        yield child
    finally:
        del pool.journals[name]
        await uncancellable(child.jobs.close())
        await uncancellable(child.memory.close())


def guard_in(parent: Runtime, workspace: Workspace) -> Guard:
    """The parent's rules, for a tree that may be another."""
    base, files = parent.guard.base_policy, workspace.files
    if files is not parent.workspace.files:
        places = replace(base.places, cwd=files.cwd, root=files.root)
        above = (*base.other_roots, base.places.root)
        base = replace(
            base, places=places, own_folders=workspace.layout.own_folders, other_roots=above
        )
    return replace(parent.guard, files=files, base_policy=base)


async def run_child_turn(child: Runtime, message: str) -> Result:
    # The loop starts children and they run the loop, so one of the two must import late.
    from pilothouse.core.loop.runner import conduct
    from pilothouse.core.loop.turn import run_turn

    return await conduct(child, partial(run_turn, child, message))


def _router(above: ModelRouter, kind: AgentDefinition, journal: Journal) -> ModelRouter:
    model, make = (kind.name == "reviewer" and above.roles.get("review")) or above.first, above.make
    if make and (kind.model or kind.thinking):
        model = make((kind.model or model.name) + (f":{kind.thinking}" if kind.thinking else ""))
    fallbacks = [make(name) for name in kind.fallbacks if make] or above.fallbacks
    roles = {role: one for role, one in above.roles.items() if role in ("summary", "review")}
    return replace(above, journal=journal, main=model, roles=roles, fallbacks=fallbacks)


def _inherited(parent: Runtime) -> Iterator[LogEntry]:
    """The parent's conversation, up to the batch that is running."""
    history = parent.state.history
    for message in history.messages:
        if isinstance(message, Assistant):
            if any(call.id in history.unanswered for call in message.calls):
                return
            yield AssistantMessage(model=message.model, parts=message.parts)
        elif isinstance(message, ToolResult):
            yield ToolFinished(
                call_id=message.call_id,
                name=message.name,
                ok=message.ok,
                outcome="ok" if message.ok else "failed",
                output=message.text,
            )
        else:
            yield Note(text=message.text)


def _pass_up(above: Journal, name: str, event: Event) -> None:
    if isinstance(event, AgentSpent):
        above.record(event.model_copy(update={"parent": None}))
    elif isinstance(event, Spent):
        steps, calls = (
            (1, len(calls_of(event.parts))) if event.type == "assistant_message" else (0, 0)
        )
        above.record(
            AgentSpent(
                agent=name, usage=event.usage, cost_usd=event.cost_usd, steps=steps, calls=calls
            )
        )


def _show(pool: AgentPool, child: Runtime, event: Event) -> None:
    name = child.subagents.name or ""
    if name in pool.watched:
        pool.journal.publish(AgentEvents(agent=name, lines=(encode(event).decode(),)))
    if event.type in ("tool_started", "step_started", "retrying", "waiting"):
        doing = {"step_started": "thinking"}.get(event.type, event.type)
        doing = (
            describe_call(event.name, event.arguments) if event.type == "tool_started" else doing
        )
        share = child.meter.used(child.state.history) / child.meter.window
        pool.journal.publish(AgentProgress(agent=name, doing=doing, context=round(share, 2)))
