"""Opens a sub-agent. It runs the same loop as its parent, with no more rights."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from pilothouse.core.agents.trouble import TroubleWatch
from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.durations import format_clock_time
from pilothouse.core.base.errors import HaltError
from pilothouse.core.loop.ending import TurnOutcome, end_turn
from pilothouse.core.loop.runner import run_as_turn
from pilothouse.core.loop.runtime import Lineage, Runtime, build_runtime
from pilothouse.core.loop.turn import run_turn
from pilothouse.core.messages.types import Assistant, ToolResult
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.protocol.agents import AgentSpent
from pilothouse.core.protocol.calls import describe_call
from pilothouse.core.protocol.codec import encode
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import (
    AssistantMessage,
    LogEntry,
    MessageQueued,
    Note,
    Result,
    ToolFinished,
)
from pilothouse.core.protocol.live import AgentEvents, AgentProgress
from pilothouse.core.protocol.replies import Spent
from pilothouse.core.protocol.retrying import cause_in_words
from pilothouse.core.protocol.tool_traits import LOAD_TOOLS
from pilothouse.core.session.history import History
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import SubagentAsker
from pilothouse.core.session.spend import as_spent_by
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.tools.catalog_search import CatalogSearch
from pilothouse.core.workspace.guard import Guard
from pilothouse.core.workspace.workspace import Workspace


def open_child_journal(lineage: Lineage) -> Journal:
    """Resumes the sub-agent's log if it has one. Raises `UserError` if it cannot be stored."""
    parent = lineage.parent
    pool = parent.shared.pool
    path = pool.folder_of(lineage.name) / LOG_NAME
    pool.journal.require_go_ahead()  # It also saves and lets go of an earlier attempt's log.
    journal = Journal(path, parent.journal.redactor, above=pool.journal)
    if path.exists():
        journal.resume()
        if journal.state.in_turn:
            end_turn(journal, TurnOutcome("interrupted"))
    else:
        journal.begin(parent.workspace.files.cwd)
        if lineage.definition.forked:
            for entry in _as_entries(parent.state.history, tuple(parent.state.loaded_tools.names)):
                journal.record(entry)
    try:
        journal.require_go_ahead()
    except HaltError:
        journal.close()
        raise
    return journal


@asynccontextmanager
async def open_child(
    lineage: Lineage, journal: Journal, workspace: Workspace
) -> AsyncIterator[Runtime]:
    parent = lineage.parent
    definition = lineage.definition
    pool = parent.shared.pool
    questions = SubagentAsker(parent.questions, lineage.name, parent.questions.attended)
    tools = [
        tool
        for tool in parent.toolbox.tools
        if definition.allows(*tool.names)
        and not tool.traits.waits_for_agents
        and not isinstance(tool, CatalogSearch)  # Each agent searches its own catalog.
    ]
    role = definition.role
    if workspace.worktree_view:
        role += f"\n\n{workspace.worktree_view.briefing()}"
    child = build_runtime(
        parent.shared,
        journal=journal,
        questions=questions,
        workspace=workspace,
        guard=replace(guard_in(parent, workspace), journal=journal, questions=questions),
        router=parent.router.for_subagent(definition, journal),
        role=prompt("child", cwd=workspace.shown_cwd, role=role),
        tools=tools,
        lineage=lineage,
    )
    child.budget.set_limits(definition.limits or {})
    journal.watchers.append(partial(_charge_parent, lineage))
    journal.watchers.append(partial(_show_progress, child, lineage.name))
    trouble_watch = TroubleWatch(child, lineage)
    journal.watchers.append(trouble_watch.handle_event)
    pool.journals[lineage.name] = journal
    pool.jobs[lineage.name] = child.jobs
    try:
        yield child
    finally:
        trouble_watch.close()
        pool.activities.pop(lineage.name, None)
        del pool.journals[lineage.name]
        del pool.jobs[lineage.name]
        await uncancellable(child.close())


def guard_in(parent: Runtime, workspace: Workspace) -> Guard:
    """Returns the parent's guard, for a tree that may be a worktree of the parent's."""
    files = workspace.files
    if files is parent.workspace.files:
        return parent.guard
    policy = parent.guard.base_policy
    policy = replace(
        policy,
        places=replace(policy.places, cwd=files.cwd, root=files.root),
        private_folders=workspace.layout.private_folders,
        other_roots=(*policy.other_roots, policy.places.root),
    )
    return replace(parent.guard, workspace=workspace, base_policy=policy)


async def run_child_turn(child: Runtime, message: str) -> Result:
    async def work() -> None:
        for text in child.shared.pool.early_messages.pop(child.name or "", ()):
            child.journal.record(MessageQueued(text=text))
        if child.claude_hooks:
            await child.claude_hooks.on_subagent_start()
        await run_turn(child, message)

    return await run_as_turn(child, work)


def _as_entries(history: History, loaded: tuple[str, ...]) -> Iterator[LogEntry]:
    """Yields a conversation as entries for another log, up to the batch that is running."""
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
                loaded=loaded if message.name == LOAD_TOOLS else (),
            )
        else:
            yield Note(text=message.text)


def _charge_parent(lineage: Lineage, event: Event) -> None:
    """Copies what was spent into the parent's log, which passes it further up in turn."""
    if isinstance(event, Spent):
        agent = event.agent if isinstance(event, AgentSpent) else lineage.name
        lineage.parent.journal.record(as_spent_by(agent, event))


def _show_progress(child: Runtime, name: str, event: Event) -> None:
    pool = child.shared.pool
    if name in pool.watched:
        pool.journal.publish(AgentEvents(agent=name, lines=(encode(event).decode(),)))
    if activity := _activity(event):
        pool.activities[name] = activity
        share = round(child.window.used / child.window.size, 2)
        retry = event if event.type == "retrying" and event.is_outage else None
        pool.journal.publish(AgentProgress(agent=name, doing=activity, context=share, retry=retry))


def _activity(event: Event) -> str | None:
    match event.type:
        case "tool_started":
            return describe_call(event.name, event.arguments)
        case "step_started":
            return "thinking"
        case "retrying" if event.is_outage and event.due_at:
            return f"{cause_in_words(event.cause)}, retry at {format_clock_time(event.due_at)}"
        case "retrying" | "waiting":
            return event.type
        case _:
            return None
