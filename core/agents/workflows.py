"""Runs a workflow: a task graph that people keep in a file."""

from typing import Final, NoReturn

from pilothouse.core.agents.placeholders import dependencies
from pilothouse.core.agents.reporting import headline, report, worst
from pilothouse.core.agents.task_graph import TaskGraph
from pilothouse.core.base.text import one_line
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
    ok = worst_outcome.verdict == "ok"
    text = _final_outputs(graph) if ok else report(graph, _LONGEST_FAILURE_REPORT)
    runtime.journal.record(Reported(text=text, ok=ok))
    for_model = report(graph, runtime.window.output_limit)
    runtime.journal.record(Note(text=note("agents_ended", report=for_model)))
    if ok:
        raise TurnOver("done", "")
    await runtime.budget.require_some_left()  # If the budget is the cause, the turn ends as that.
    failure = one_line(headline(worst_id, worst_outcome))
    raise TurnOver("unfinished", f"{failure} Run it again to go on from there.")


def _final_outputs(graph: TaskGraph) -> str:
    """Joins the outputs of the steps that no other step needs."""
    needed = {id for task in graph.tasks.values() for id in dependencies(task)}
    return "\n\n".join(graph.outcomes[id].text for id in graph.tasks if id not in needed)
