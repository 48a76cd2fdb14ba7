"""Runs a workflow: a task graph that people keep in a file."""

from typing import Final, NoReturn

from pilothouse.core.agents.placeholders import dependencies
from pilothouse.core.agents.reporting import headline, report, worst
from pilothouse.core.agents.task_graph import TaskGraph
from pilothouse.core.base.text import one_line
from pilothouse.core.checks.obligations import of_subagents, of_task
from pilothouse.core.checks.verifier import Obligation
from pilothouse.core.loop.proving import shortfall, verify_request
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.agents import Reported
from pilothouse.core.protocol.entries import Note
from pilothouse.core.session.turn_over import TurnOver

_LONGEST_FAILURE_REPORT: Final = 30_000


async def run_steps(runtime: Runtime, graph: TaskGraph) -> NoReturn:
    """Waits for the steps, tells the person and the model, and ends the turn."""
    await graph.wait()
    worst_id, worst_outcome = worst(graph)
    steps_succeeded = worst_outcome.verdict == "ok"
    problem = "" if steps_succeeded else one_line(headline(worst_id, worst_outcome))
    try:
        if runtime.may_change:
            judgement = await verify_request(runtime, _checks_of(runtime, graph))
            proof = judgement.proof if judgement else None
            problem = problem or shortfall(runtime, proof, is_binding=True)
    except BaseException:
        problem = problem or "Its checks did not run on the final files."
        raise
    finally:
        text = _final_outputs(graph) if steps_succeeded else report(graph, _LONGEST_FAILURE_REPORT)
        runtime.journal.record(Reported(text=text, ok=not problem))
        for_model = report(graph, runtime.window.output_limit)
        runtime.journal.record(Note(text=note("agents_ended", report=for_model)))
    if not problem:
        raise TurnOver("done", "")
    await runtime.budget.require_some_left()  # If the budget is the cause, the turn ends as that.
    if steps_succeeded:
        raise TurnOver("unfinished", f"{problem} Mend that and run it again, or use --fresh.")
    raise TurnOver("unfinished", f"{problem} Run it again to go on from there.")


def _checks_of(runtime: Runtime, graph: TaskGraph) -> list[Obligation]:
    """A later step may have broken what an earlier one's check passed on."""
    obligations = of_subagents(runtime.state.proof.request, passed=True)
    for id, task in graph.tasks.items():  # Some were done in an earlier run.
        if task.check and graph.outcomes[id].verified:
            obligations.append(of_task(id, task, was_allowed=True))
    return obligations


def _final_outputs(graph: TaskGraph) -> str:
    """Joins the outputs of the steps that no other step needs."""
    needed = {id for task in graph.tasks.values() for id in dependencies(task)}
    return "\n\n".join(graph.outcomes[id].text for id in graph.tasks if id not in needed)
