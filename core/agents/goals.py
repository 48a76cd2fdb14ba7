"""Works towards a goal in cycles, each from a fresh context."""

import asyncio
import json
from contextlib import suppress
from typing import Any, Final, Literal

from pilothouse.core.agents.evidence import run_check
from pilothouse.core.agents.reporting import headline
from pilothouse.core.agents.task_graph import TaskGraph
from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import clip, counted, one_line
from pilothouse.core.checks.transitions import move_task
from pilothouse.core.loop.budget import OutOfTime
from pilothouse.core.loop.loop_guard import without_noise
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
from pilothouse.core.protocol.plans import Check, CheckFinished
from pilothouse.core.protocol.questions import StallQuestion
from pilothouse.core.session.turn_over import TurnOver

STALL: Final = 3
FIRST_BACK_OFF: Final = 5.0
BACK_OFFS: Final = 6
JOURNAL_SHOWN: Final = 6
_TASKS: Final = {"type": "array", "items": {"type": "string"}}
_VERDICT: Final = {
    "type": "object",
    "required": ["met", "reason"],
    "properties": {"met": {"type": "boolean"}, "reason": {"type": "string"}},
}


def end_goal(runtime: Runtime, ending: Literal["verified", "judged", "dropped"]) -> None:
    runtime.journal.record(GoalEnded(ending=ending))
    if runtime.state.goal.has_own_budget:
        runtime.budget.change({r: n for r, n in runtime.budget.limits.items() if r != "steps"})


class GoalLoop:
    def __init__(self, runtime: Runtime, goal: Goal) -> None:
        self._runtime, self._goal, self._journal = runtime, goal, runtime.journal
        self._failure: CheckFinished | None = None
        self._outputs: set[str] = set()
        self._idle = self._outages = 0
        self._hints: list[str] = []

    async def run(self) -> None:
        slots, before = self._runtime.subagents.pool.slots, self._runtime.subagents.pool.slots.size
        slots.resize(self._goal.slots)
        try:
            await self._verify()
            while True:
                await self._cycle()
        finally:
            slots.resize(before)

    async def _cycle(self) -> None:
        for text in list(self._runtime.state.queued):
            self._hints.append(self._journal.record(UserMessage(text=text, queued=True)).text)
        number = len(self._runtime.state.goal.cycles) + 1
        titles = await self._choose(number)
        tasks = [
            self._task(
                f"c{number}-{id}",
                "worker",
                prompt("goal/work", context=self._context(), task=title),
            )
            for id, title in titles.items()
        ]
        outcomes = dict(zip(titles, await self._delegate(tasks), strict=True))
        lines = [
            f"{one_line(headline(one_line(titles[id], 100), o), 300)} {one_line(o.text, 400)}"
            for id, o in outcomes.items()
        ]
        closed = await self._close_plan_tasks(outcomes)
        changed = any(outcome.files for outcome in outcomes.values())
        claimed = not titles or any("[GOAL_COMPLETE]" in o.text for o in outcomes.values())
        met, news, evidence = await self._evidence(number, claimed=claimed)
        progress = bool(met) or closed or (changed and news)
        self._journal.record(
            GoalCycle(number=number, text="\n".join([*lines, evidence]).strip(), progress=progress)
        )
        if met:
            self._end(met, evidence)
        self._idle = 0 if progress else self._idle + 1
        if self._idle >= STALL:
            await self._ask()

    async def _choose(self, number: int) -> dict[str, str]:
        goal, open_tasks = self._goal, self._runtime.state.plan_state.open_tasks
        if open_tasks:
            return {one.task.id: one.task.title for one in open_tasks[: goal.slots]}
        mend = {"1": "Make the command pass, by fixing what it reports."}
        if self._failure and goal.slots == 1:
            return mend
        brief = prompt("goal/choose", context=self._context(), slots=goal.slots)
        (chosen,) = await self._delegate([self._task(f"c{number}-choose", "scout", brief, _TASKS)])
        titles = json.loads(chosen.text)[: goal.slots] if chosen.verdict == "ok" else [goal.text]
        return {str(n): title for n, title in enumerate(titles, 1)} or (mend if goal.until else {})

    async def _delegate(self, tasks: list[Assignment]) -> list[Outcome]:
        """A provider's trouble is no verdict on the work, so it is waited out."""
        while True:
            (graph := TaskGraph(self._runtime)).add(tasks)
            await graph.wait()
            outcomes = [graph.outcomes[task.id] for task in tasks]
            await self._runtime.budget.take({})
            if not tasks or any(outcome.cause != "provider" for outcome in outcomes):
                self._outages = 0
                return outcomes
            if (outages := self._outages) == BACK_OFFS or ": auth: " in outcomes[0].reason:
                raise TurnOver("failed", outcomes[0].reason)
            self._outages, wait = outages + 1, FIRST_BACK_OFF * 2**outages
            self._journal.notify(
                f"{outcomes[0].reason} The goal tries again in {wait:g} s.", "warning"
            )
            with suppress(OutOfTime):
                await self._runtime.budget.timed(asyncio.sleep(wait))

    async def _close_plan_tasks(self, outcomes: dict[str, Outcome]) -> bool:
        plan_state, check_runner = self._runtime.state.plan_state, self._runtime.check_runner
        done = plan_state.done_count
        for id in (
            id for id, one in outcomes.items() if one.verdict == "ok" and id in plan_state.tasks
        ):
            try:
                await move_task(check_runner, id, "in_progress")
                await move_task(check_runner, id, "done")
            except ToolError as error:
                self._hints.append(clip(str(error), 1500))
                with suppress(ToolError):
                    await move_task(check_runner, id, "failed", "Its check fails.")
        return plan_state.done_count > done

    async def _evidence(
        self, number: int, *, claimed: bool
    ) -> tuple[Literal["verified", "judged"] | None, bool, str]:
        """How the goal is met if it is, whether there is news, and the evidence in words."""
        if self._goal.until:
            known = len(self._outputs)
            run = await self._run_command()
            return (
                "verified" if run.ok else None,
                len(self._outputs) > known,
                f"`{self._goal.until}` {run.ending}.",
            )
        if not claimed:
            return None, True, ""
        brief = prompt("goal/judge", context=self._context())
        (judged,) = await self._delegate(
            [self._task(f"c{number}-judge", "reviewer", brief, _VERDICT)]
        )
        verdict: dict[str, Any] = (
            json.loads(judged.text)
            if judged.verdict == "ok"
            else {"met": False, "reason": judged.reason}
        )
        return (
            "judged" if verdict["met"] else None,
            True,
            f"The reviewer says: {one_line(verdict['reason'], 600)}",
        )

    async def _verify(self) -> None:
        if self._goal.until and (await self._run_command()).ok:
            self._end("verified", f"`{self._goal.until}` passes already.")

    async def _run_command(self) -> CheckFinished:
        given = self._goal.model_dump(include={"access", "timeout"})
        check = Check(id="goal", covers=(), condition="", run=self._goal.until, **given)
        self._failure = run = await run_check(self._runtime, check, approved="person")
        self._outputs.add(without_noise(run.output + run.ending))
        return run

    def _end(self, ending: Literal["verified", "judged"], evidence: str) -> None:
        cycles = counted(len(self._runtime.state.goal.cycles), "cycle")
        how = "verified" if ending == "verified" else "judged by a reviewer, not verified"
        text = f"The goal is met after {cycles} ({how}). {evidence}"
        end_goal(self._runtime, ending)
        self._journal.record(Reported(text=text))
        self._journal.record(Note(text=note("agents_ended", report=f"{text}\n{self._context()}")))
        raise TurnOver("done", "")

    async def _ask(self) -> None:
        answer = await self._runtime.questions.ask(StallQuestion(journal=self._recent(STALL)))
        if answer is None or answer.choice == "stop":
            how = "/goal resume" if answer else "pilothouse goal --continue"
            raise TurnOver(
                "unfinished", f"The goal made no progress in {STALL} cycles. Go on with: {how}"
            )
        self._idle = 0
        self._hints += [answer.text] if answer.text else []

    def _task(
        self, id: str, agent: str, brief: str, schema: dict[str, Any] | None = None
    ) -> Assignment:
        return Assignment(id=id, agent=agent, prompt=brief, output_schema=schema, literal=True)

    def _recent(self, count: int) -> str:
        cycles = self._runtime.state.goal.cycles[-count:]
        return "\n".join(f"Cycle {one.number}: {clip(one.text, 1500)}" for one in cycles)

    def _context(self) -> str:
        goal, run = self._goal, self._failure
        return prompt(
            "goal/context",
            goal="\n".join([goal.text, *self._hints[-5:]]),
            until=f"It is met when this passes: {goal.until}" if goal.until else "",
            journal=self._recent(JOURNAL_SHOWN) or "Nothing yet.",
            failure=f"The command {run.ending}:\n{clip(run.output, 4000)}"
            if run and not run.ok
            else "",
        )
