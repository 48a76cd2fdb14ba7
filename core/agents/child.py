"""Starts a sub-agent under a session, and counts what it spends as the session's."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from itertools import count

from pilothouse.core.context.meter import Meter
from pilothouse.core.context.tokens import preamble_tokens
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.agents import AgentFinished, AgentSpent, AgentStarted
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import Result
from pilothouse.core.protocol.replies import Spent
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Questions
from pilothouse.core.session.store import LOG_NAME


@asynccontextmanager
async def open_child(
    parent: Runtime, role: str, purpose: str, system: str, tools: Collection[str]
) -> AsyncIterator[Runtime]:
    folder, names = parent.journal.folder / "agents", count(parent.state.agents_started + 1)
    name = next(name for number in names if not (folder / (name := f"{role}-{number}")).exists())
    journal = Journal(folder / name / LOG_NAME, parent.journal.redactor)
    journal.begin(parent.workspace.files.cwd)
    questions = Questions(journal, attended=False)

    def pass_on(event: Event) -> None:
        if isinstance(event, Spent):
            parent.journal.record(
                AgentSpent(agent=name, usage=event.usage, cost_usd=event.cost_usd)
            )

    journal.watchers.append(pass_on)
    roles = parent.roster.roles
    model, summary = (
        roles.get("review") or parent.roster.first,
        [r for r in roles.items() if r[0] == "summary"],
    )
    toolbox, shell = parent.toolbox.only(tools), replace(parent.workspace.shell)
    parent.journal.record(AgentStarted(agent=name, purpose=purpose))
    try:
        yield Runtime(
            journal=journal,
            questions=questions,
            guard=replace(parent.guard, journal=journal, questions=questions),
            jobs=parent.jobs,
            is_left_alone=parent.is_left_alone,
            settings=parent.settings,
            workspace=replace(parent.workspace, shell=shell),
            toolbox=toolbox,
            system=system,
            meter=Meter(preamble_tokens(system, toolbox.specs), parent.meter.window),
            roster=replace(parent.roster, journal=journal, main=model, roles=dict(summary)),
        )
    finally:
        journal.close()
        last = journal.state.result
        status, reason = (last.status, last.reason) if last else ("interrupted", "")
        parent.journal.record(AgentFinished(agent=name, status=status, reason=reason))


async def tell(child: Runtime, message: str) -> Result:
    # The loop starts children and they run the loop, so one of the two must import late.
    from pilothouse.core.loop.runner import conduct
    from pilothouse.core.loop.turn import run_turn

    return await conduct(child, partial(run_turn, child, message))
