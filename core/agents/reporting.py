"""Words the outcomes of a task graph, with the root cause first."""

from typing import Final

from pilothouse.core.agents.task_graph import LONGEST_OUTPUT, TaskGraph
from pilothouse.core.base.text import counted, one_line
from pilothouse.core.protocol.agents import Outcome

_WORST_FIRST: Final = ("failed", "partial", "stopped", "skipped", "ok")
_HEADING_BYTES: Final = 200
_LEAST_SHARE_BYTES: Final = 300


def worst(graph: TaskGraph) -> tuple[str, Outcome]:
    """Returns the id and the outcome of the task that went worst."""
    return _worst_first(graph)[0]


def headline(id: str, outcome: Outcome) -> str:
    if outcome.verdict == "ok":
        detail = ", its check passed" if outcome.verified else ", not checked"
    else:
        detail = f" ({outcome.cause})" if outcome.cause else ""
    sentences = [f"{id}: {outcome.verdict}{detail}."]
    if outcome.verdict == "partial":
        sentences.append("It changed files and gave no hand-off.")
    sentences.append(outcome.reason)
    return " ".join(sentences).strip()


def report(graph: TaskGraph, room: int) -> str:
    """The tasks share `room`, which is in bytes."""
    outcomes = _worst_first(graph)
    share = room // len(outcomes) - _HEADING_BYTES
    share = max(_LEAST_SHARE_BYTES, min(LONGEST_OUTPUT, share))
    text = "\n\n".join(_section(graph, id, outcome, share) for id, outcome in outcomes)
    _, worst_outcome = outcomes[0]
    return text if worst_outcome.verdict == "ok" else f"Root cause: {text}"


def _worst_first(graph: TaskGraph) -> list[tuple[str, Outcome]]:
    """Of equals, the one that ended first leads."""
    return sorted(graph.outcomes.items(), key=lambda pair: _WORST_FIRST.index(pair[1].verdict))


def _section(graph: TaskGraph, id: str, outcome: Outcome, room: int) -> str:
    name = graph.agent_names.get(id, id)
    lines = [headline(id if name == id else f"{id} (agent {name})", outcome)]
    if outcome.files:
        names = one_line(", ".join(outcome.files), 300)
        lines.append(f"Changed {counted(len(outcome.files), 'file')}: {names}")
    if outcome.patch:
        changes = "other changes" if outcome.files else "changes"
        lines.append(f"Its {changes} are not applied: see {outcome.patch}")
    lines.append(graph.shorten(outcome.text, room))
    return "\n".join(lines).strip()
