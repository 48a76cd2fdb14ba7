"""What a parent's model can do with its sub-agents. The tools that offer it load this late.

- A parent reaches only those that it started, and not theirs.
- A wait that is cut short stops nothing. The work goes on in the background.
- The model is given each outcome once, by a wait or by a note, whichever comes first.
"""

import time
from collections.abc import Sequence
from typing import Final

from pilothouse.core.agents.plan_task import leave_to_main_agent
from pilothouse.core.agents.reporting import headline, report_endings_once, report_once, worst
from pilothouse.core.agents.task_graph import TaskGraph
from pilothouse.core.agents.task_models import choose_model
from pilothouse.core.base.durations import format_duration
from pilothouse.core.base.errors import ToolError, UserError
from pilothouse.core.base.text import one_line
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.subagents import AgentPool
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.agents import Assignment
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.tools.base import CallContext, ToolOutput

_MOST_ENDED_LISTED: Final = 20
_LONGEST_LINE: Final = 300


def task_to_resume(pool: AgentPool, name: str, text: str) -> Assignment:
    task = pool.journal.state.agents.by_name[name].task
    has_begun = (pool.folder_of(name) / LOG_NAME).exists()
    prompt = (text or note("carry_on")) if has_begun else f"{task.prompt}\n\n{text}"
    update = {"resume": name, "prompt": prompt, "after": (), "literal": True, "plan_task": None}
    return task.model_copy(update=update)


class Director:
    """Carries out one call of a parent's. Each method raises `ToolError` to refuse it."""

    def __init__(self, parent: Runtime, context: CallContext) -> None:
        self._parent = parent
        self._context = context
        self._subagents = parent.subagents
        self._pool = parent.shared.pool
        self._agents = parent.shared.pool.journal.state.agents

    async def start(self, tasks: Sequence[Assignment], *, background: bool) -> ToolOutput:
        graph = TaskGraph(self._parent, background=background, is_directed=True)
        try:
            graph.add([await self._with_chosen_model(task) for task in tasks])
        except UserError as error:
            raise ToolError(f"Nothing was started. {error}") from None
        if background:
            self._report_later(graph)
            names = ", ".join(graph.agent_names.values())
            return ToolOutput(f"Started {names}. You will be told when they end.")
        return await self._wait_in_foreground(graph)

    async def resume(self, name: str | None, text: str) -> ToolOutput:
        if name is None:
            raise ToolError("To resume, give the `id` of a sub-agent that has ended.")
        self._require_own(name)
        if name in self._agents.unfinished:
            raise ToolError(f"{name} has not ended. To tell it something, use steer.")
        return await self.start([task_to_resume(self._pool, name, text)], background=False)

    def list_all(self) -> str:
        ended = [name for name in self._own() if name in self._agents.finished]
        lines = [self._status(name) for name in (*self._at_work(), *ended[-_MOST_ENDED_LISTED:])]
        if len(ended) > _MOST_ENDED_LISTED:
            lines.append(f"{len(ended) - _MOST_ENDED_LISTED} older ones have ended.")
        return "\n".join(lines) or "You have started no sub-agent."

    def steer(self, name: str | None, text: str) -> str:
        """Words for one that waits for an answer are that answer."""
        if name in self._subagents.asking:
            return self.answer(name, text)
        message = note("parent_steers", text=text)
        told = [each for each in self._chosen(name) if self._pool.steer(each, message)]
        if not told:
            subject = f"{name} is not" if name else "No sub-agent is"
            raise ToolError(f"{subject} at work. Use resume for one that has ended.")
        return f"{', '.join(told)} will read it at the next step."

    def answer(self, name: str | None, text: str | None) -> str:
        """With no text, the question is passed on to the person."""
        asking = self._subagents.asking
        if name is None and len(asking) == 1:
            name = asking[0]
        if name not in asking:
            advice = f"Give one of these as `id`: {', '.join(asking)}."
            raise ToolError(advice if asking else "No sub-agent waits for an answer. Use steer.")
        self._subagents.answer(name, text)
        if text is not None:
            summary = one_line(text, _LONGEST_LINE)
            self._pool.journal.notify(f"The parent of {name} answers: {summary}")
            return f"{name} has your answer, and goes on."
        if self._parent.questions.attended:
            return f"The person is asked, and {name} will get the answer."
        return f"Nobody is there to ask, so {name} goes on with its recommendation."

    async def stop(self, name: str | None) -> str:
        names = self._chosen(name)
        with_workers = self._parent.state.plan_state.with_workers
        plan_tasks = [with_workers[each].task.id for each in names if each in with_workers]
        for each in names:
            self._pool.stop(each)
        await self._subagents.wait_until(lambda: not self._unfinished(names))
        for id in plan_tasks:  # At once, so that the next call of the batch can take it over.
            leave_to_main_agent(self._parent, id, "It was stopped.")
        return self._progress(names) or "No sub-agent is at work."

    async def wait(self, name: str | None, seconds: float, *, for_any: bool) -> str:
        names = self._chosen(name) if name else [*self._at_work(), *self._subagents.unreported]
        if not names:
            return "No sub-agent is at work."

        def has_ended() -> bool:
            left = self._unfinished(names)
            return len(left) < len(names) if for_any else not left

        def is_held_up() -> bool:
            return any(each in names for each in self._subagents.asking)

        await self._subagents.wait_until(
            lambda: has_ended() or is_held_up() or self._subagents.has_urgent_news, seconds
        )
        if has_ended():
            return self._progress(names)
        reason = self._why_cut_short() or f"{format_duration(seconds)} have passed."
        return f"{reason}\n{self._progress(names)}"

    async def _with_chosen_model(self, task: Assignment) -> Assignment:
        if task.model is None:
            return task
        return task.model_copy(update={"model": await choose_model(self._parent, task.model)})

    async def _wait_in_foreground(self, graph: TaskGraph) -> ToolOutput:
        subagents = self._subagents

        def is_over() -> bool:
            is_held_up = bool(subagents.asking) and graph.needs_the_tree
            return graph.has_ended or is_held_up or subagents.has_urgent_news

        try:
            await subagents.wait_until(is_over)
        except BaseException:
            await graph.stop()
            raise
        if graph.has_ended:
            _, worst_outcome = worst(graph)
            text = report_once(graph, self._context.output_limit)
            return ToolOutput(text, ok=worst_outcome.verdict == "ok")

        graph.move_to_background()
        self._report_later(graph)
        sentences = [self._why_cut_short(), "The work goes on, and you will be told when it ends."]
        if graph.needs_the_tree:
            sentences.append("Change no file until then: a sub-agent may be working in your tree.")
        progress = self._progress(list(graph.agent_names.values()))
        # It is not `ok`, so that later calls of the batch, which rely on the work, are skipped.
        return ToolOutput(f"{' '.join(sentences).strip()}\n{progress}", ok=False)

    def _report_later(self, graph: TaskGraph) -> None:
        async def wait_and_report() -> str:
            await graph.wait()
            text = report_once(graph, self._context.output_limit)
            return text and note("agents_ended", report=self._context.bounded(text))

        self._subagents.run_in_background(wait_and_report())

    def _why_cut_short(self) -> str:
        if asking := self._subagents.asking:
            return f"The wait is cut short: answer {', '.join(asking)} first."
        if self._subagents.has_urgent_news:
            return "The wait is cut short by the message that follows."
        return ""

    def _progress(self, names: list[str]) -> str:
        """Gives the outcomes that are new in full, and a line for each of the others."""
        unreported = self._subagents.unreported
        new = {name: unreported[name] for name in names if name in unreported}
        lines = [self._status(name) for name in names if name not in new]
        outcomes = report_endings_once(self._parent, new, self._context.output_limit)
        return "\n\n".join(filter(None, [outcomes, "\n".join(lines)]))

    def _status(self, name: str) -> str:
        queued = self._agents.by_name[name]
        label = f"{name} ({queued.task.agent})"
        if ending := self._agents.finished.get(name):
            return one_line(headline(label, ending.outcome), _LONGEST_LINE)
        if name in self._subagents.asking:
            activity = "waits for your answer"
        elif name in self._pool.early_messages:
            activity = "has not begun"
        else:
            activity = self._pool.activities.get(name, "being checked")
        age = format_duration(max(1, round(time.time() - queued.at)))
        return f"{label}, after {age}: {activity}"

    def _own(self) -> list[str]:
        queued = self._agents.by_name.values()
        return [entry.agent for entry in queued if entry.under == self._parent.name]

    def _at_work(self) -> list[str]:
        return self._unfinished(self._own())

    def _unfinished(self, names: list[str]) -> list[str]:
        return [name for name in names if name in self._agents.unfinished]

    def _chosen(self, name: str | None) -> list[str]:
        if name is None:
            return self._at_work()
        self._require_own(name)
        return [name]

    def _require_own(self, name: str) -> None:
        own = self._own()
        if name not in own:
            known = ", ".join(own[-_MOST_ENDED_LISTED:]) or "none"
            raise ToolError(f"You have no sub-agent {name!r}. Yours are: {known}.")
