"""Works towards a goal in cycles, each from a fresh context.

A cycle chooses tasks, hands them to workers, and gathers evidence: the goal's command if it has
one, and else a reviewer's judgement once a worker claims that the goal is met. All that a cycle
knows of those before it is a few lines from each, and the person's hints.
"""

import asyncio
import json
from contextlib import suppress
from typing import Any, Final, Literal, NamedTuple, NoReturn

from pilothouse.core.agents.evidence import run_check
from pilothouse.core.agents.reporting import headline
from pilothouse.core.agents.task_graph import TaskGraph
from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import clip, counted, one_line
from pilothouse.core.checks.obligations import check_for
from pilothouse.core.checks.transitions import move_task
from pilothouse.core.checks.verifier import Obligation
from pilothouse.core.loop.budget import Budget, OutOfTime
from pilothouse.core.loop.loop_guard import without_noise
from pilothouse.core.loop.plan.progress import close_if_proved
from pilothouse.core.loop.proving import shortfall, verify_request
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.prompts.loader import note, prompt
from pilothouse.core.protocol.agents import (
    Assignment,
    Goal,
    GoalCycle,
    GoalEnded,
    Outcome,
    Reported,
)
from pilothouse.core.protocol.entries import Note, UserMessage
from pilothouse.core.protocol.plans import CheckFinished
from pilothouse.core.protocol.questions import StallQuestion
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.turn_over import TurnOver

STALLED_CYCLES: Final = 3
FIRST_BACK_OFF: Final = 5.0
MOST_BACK_OFFS: Final = 6
_CYCLES_SHOWN: Final = 6
_HINTS_SHOWN: Final = 5
_CLAIM: Final = "[GOAL_COMPLETE]"
_FIX_THE_COMMAND: Final = {"1": "Make the command pass, by fixing what it reports."}
_TITLES_SCHEMA: Final = {"type": "array", "items": {"type": "string"}}
_VERDICT_SCHEMA: Final = {
    "type": "object",
    "required": ["met", "reason"],
    "properties": {"met": {"type": "boolean"}, "reason": {"type": "string"}},
}

HowMet = Literal["verified", "judged"]


class _Evidence(NamedTuple):
    """What one cycle found out about the goal."""

    text: str
    met: HowMet | None = None
    is_new: bool = True
    """False if the command printed what it has printed before."""


def end_goal(journal: Journal, budget: Budget, ending: HowMet | Literal["dropped"]) -> None:
    journal.record(GoalEnded(ending=ending))
    if journal.state.goal.has_own_budget:
        limits = dict(budget.limits)
        limits.pop("steps", None)
        budget.set_limits(limits)


class GoalLoop:
    """One turn's work on a goal. It always ends with a `TurnOver`."""

    def __init__(self, runtime: Runtime, goal: Goal) -> None:
        self._runtime = runtime
        self._journal = runtime.journal
        self._goal = goal
        self._last_run: CheckFinished | None = None
        self._objection = ""
        """Why the last verdict did not let the goal end."""
        self._outputs_seen: set[str] = set()
        self._cycles_without_progress = 0
        self._hints = list(runtime.state.turn_progress.messages)
        """A turn that is taken over from a dead engine may have had some already."""

    async def run(self) -> None:
        slots = self._runtime.shared.pool.slots
        usual_size = slots.size
        slots.resize(self._goal.slots)
        try:
            if self._goal.until and (await self._run_command()).met:
                self._end("verified", f"`{self._goal.until}` passes already.")
            while True:
                await self._run_cycle()
        finally:
            slots.resize(usual_size)

    async def _run_cycle(self) -> None:
        self._journal.require_go_ahead()
        self._take_hints()
        number = len(self._runtime.state.goal.cycles) + 1
        titles = await self._choose_tasks(number)
        outcomes = await self._have_done(titles, number)
        closed_a_task = await self._close_plan_tasks(outcomes)
        claimed = not titles or any(_CLAIM in outcome.text for outcome in outcomes.values())
        evidence = await self._gather_evidence(number, claimed=claimed)

        changed_files = any(outcome.files for outcome in outcomes.values())
        progress = bool(evidence.met) or closed_a_task or (changed_files and evidence.is_new)
        lines = [_summary_line(titles[id], outcome) for id, outcome in outcomes.items()]
        text = "\n".join([*lines, evidence.text]).strip()
        self._journal.record(GoalCycle(number=number, text=text, progress=progress))
        if evidence.met:
            self._end(evidence.met, evidence.text)
        self._cycles_without_progress = 0 if progress else self._cycles_without_progress + 1
        if self._cycles_without_progress >= STALLED_CYCLES:
            await self._ask_whether_to_go_on()

    def _take_hints(self) -> None:
        for text in list(self._runtime.state.queued):
            message = self._journal.record(UserMessage(text=text, queued=True))
            self._hints.append(message.text)

    async def _choose_tasks(self, number: int) -> dict[str, str]:
        """Returns their titles by id. A plan's open tasks come first."""
        goal = self._goal
        if open_tasks := self._runtime.state.plan_state.open_tasks:
            return {progress.task.id: progress.task.title for progress in open_tasks[: goal.slots]}
        if self._last_run and goal.slots == 1:
            return _FIX_THE_COMMAND
        brief = prompt("goal/choose", context=self._context(), slots=goal.slots)
        task = _assignment(f"c{number}-choose", "scout", brief, _TITLES_SCHEMA)
        (outcome,) = await self._delegate([task])
        titles = json.loads(outcome.text)[: goal.slots] if outcome.verdict == "ok" else [goal.text]
        if not titles and goal.until:
            return _FIX_THE_COMMAND
        return {str(id): title for id, title in enumerate(titles, 1)}

    async def _have_done(self, titles: dict[str, str], number: int) -> dict[str, Outcome]:
        tasks = []
        for id, title in titles.items():
            brief = prompt("goal/work", context=self._context(), task=title)
            tasks.append(_assignment(f"c{number}-{id}", "worker", brief))
        return dict(zip(titles, await self._delegate(tasks), strict=True))

    async def _delegate(self, tasks: list[Assignment]) -> list[Outcome]:
        """A provider's trouble is no verdict on the work, so it is waited out."""
        back_offs = 0
        while True:
            graph = TaskGraph(self._runtime)
            graph.add(tasks)
            await graph.wait()
            await self._runtime.budget.require_some_left()
            outcomes = [graph.outcomes[task.id] for task in tasks]
            if not tasks or any(outcome.cause != "provider" for outcome in outcomes):
                return outcomes
            failure = outcomes[0]
            if back_offs == MOST_BACK_OFFS or failure.provider_failure == "auth":
                raise TurnOver("failed", failure.reason)
            seconds = FIRST_BACK_OFF * 2**back_offs
            back_offs += 1
            notice = f"{failure.reason} The goal tries again in {seconds:g} s."
            self._journal.notify(notice, "warning")
            with suppress(OutOfTime):
                await self._runtime.budget.timed(asyncio.sleep(seconds))

    async def _close_plan_tasks(self, outcomes: dict[str, Outcome]) -> bool:
        """Returns whether any passed its checks."""
        plan_state = self._runtime.state.plan_state
        check_runner = self._runtime.check_runner
        done_before = plan_state.done_count
        for id, outcome in outcomes.items():
            if outcome.verdict != "ok" or id not in plan_state.tasks:
                continue
            try:
                await move_task(check_runner, id, "in_progress")
                await move_task(check_runner, id, "done")
            except ToolError as error:
                self._hints.append(clip(str(error), 1500))
                with suppress(ToolError):
                    await move_task(check_runner, id, "failed", "Its check fails.")
        return plan_state.done_count > done_before

    async def _gather_evidence(self, number: int, *, claimed: bool) -> _Evidence:
        if self._goal.until:
            return await self._run_command()
        if claimed:
            return await self._ask_reviewer(number)
        return _Evidence("")

    async def _run_command(self) -> _Evidence:
        goal = self._goal
        check = check_for("goal", goal.until or "", goal.access, goal.timeout)
        obligation = Obligation(check, "goal", "person")
        run = await run_check(self._runtime, obligation)
        self._last_run = run
        output = without_noise(run.output + run.ending)
        is_new = output not in self._outputs_seen
        self._outputs_seen.add(output)
        text = f"`{goal.until}` {run.ending}."
        if not run.ok:
            return _Evidence(text, is_new=is_new)
        return await self._verify(_Evidence(text, "verified"), [obligation])

    async def _verify(self, evidence: _Evidence, checks: list[Obligation]) -> _Evidence:
        """A goal that seems met is met only if the verdict on all its changes allows it."""
        judgement = await verify_request(self._runtime, checks)
        proof = judgement.proof if judgement else None
        self._objection = shortfall(self._runtime, proof, is_binding=True)
        if not self._objection:
            return evidence
        is_new = self._objection not in self._outputs_seen
        self._outputs_seen.add(self._objection)
        return _Evidence(f"{evidence.text} But that is no proof: {self._objection}", is_new=is_new)

    async def _ask_reviewer(self, number: int) -> _Evidence:
        brief = prompt("goal/judge", context=self._context())
        task = _assignment(f"c{number}-judge", "reviewer", brief, _VERDICT_SCHEMA)
        (outcome,) = await self._delegate([task])
        verdict: dict[str, Any] = {"met": False, "reason": outcome.reason}
        if outcome.verdict == "ok":
            verdict = json.loads(outcome.text)
        text = f"The reviewer says: {one_line(verdict['reason'], 600)}"
        if not verdict["met"]:
            return _Evidence(text)
        return await self._verify(_Evidence(text, "judged"), [])

    def _end(self, how_met: HowMet, evidence: str) -> NoReturn:
        cycles = counted(len(self._runtime.state.goal.cycles), "cycle")
        how = "verified" if how_met == "verified" else "judged by a reviewer, not verified"
        text = f"The goal is met after {cycles} ({how}). {evidence}"
        end_goal(self._journal, self._runtime.budget, how_met)
        close_if_proved(self._journal)
        self._journal.record(Reported(text=text))
        self._journal.record(Note(text=note("agents_ended", report=f"{text}\n{self._context()}")))
        raise TurnOver("done", "")

    async def _ask_whether_to_go_on(self) -> None:
        question = StallQuestion(journal=self._recent_cycles(STALLED_CYCLES))
        answer = await self._runtime.questions.ask(question)
        if answer is None or answer.choice == "stop":
            command = "/goal resume" if answer else "pilothouse goal --continue"
            reason = f"The goal made no progress in {STALLED_CYCLES} cycles. Go on with: {command}"
            raise TurnOver("unfinished", reason)
        self._cycles_without_progress = 0
        if answer.text:
            self._hints.append(answer.text)

    def _recent_cycles(self, count: int) -> str:
        cycles = self._runtime.state.goal.cycles[-count:]
        return "\n".join(f"Cycle {cycle.number}: {clip(cycle.text, 1500)}" for cycle in cycles)

    def _context(self) -> str:
        """Returns what every sub-agent is told of the goal."""
        goal = self._goal
        failure = ""
        if self._last_run and not self._last_run.ok:
            failure = f"The command {self._last_run.ending}:\n{clip(self._last_run.output, 4000)}"
        elif self._objection:
            failure = prompt("goal/objection", reasons=self._objection)
        return prompt(
            "goal/context",
            goal="\n".join([goal.text, *self._hints[-_HINTS_SHOWN:]]),
            until=f"It is met when this passes: {goal.until}" if goal.until else "",
            journal=self._recent_cycles(_CYCLES_SHOWN) or "Nothing yet.",
            failure=failure,
        )


def _assignment(
    id: str, agent: str, brief: str, schema: dict[str, Any] | None = None
) -> Assignment:
    return Assignment(id=id, agent=agent, prompt=brief, output_schema=schema, literal=True)


def _summary_line(title: str, outcome: Outcome) -> str:
    verdict = headline(one_line(title, 100), outcome)
    return f"{one_line(verdict, 300)} {one_line(outcome.text, 400)}"
