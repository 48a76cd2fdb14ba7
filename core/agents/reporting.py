"""Words the outcomes of a task graph, with the root cause first."""

from typing import Final

from pilothouse.core.agents.task_graph import LONGEST_OUTPUT, TaskGraph
from pilothouse.core.base.text import counted, one_line
from pilothouse.core.protocol.agents import Outcome

_WORST_FIRST: Final = ("failed", "partial", "stopped", "skipped", "ok")


def _ranked(graph: TaskGraph) -> list[tuple[str, Outcome]]:
    """Of equals, the one that ended first leads."""
    return sorted(graph.outcomes.items(), key=lambda pair: _WORST_FIRST.index(pair[1].verdict))


def worst(graph: TaskGraph) -> tuple[str, Outcome]:
    return _ranked(graph)[0]


def headline(id: str, outcome: Outcome) -> str:
    cause = f" ({outcome.cause})" if outcome.cause else ""
    proof = {True: ", its check passed", False: ", not checked"}[outcome.verified]
    standing = f"{outcome.verdict}{proof if outcome.verdict == 'ok' else cause}"
    flag = " It changed files and gave no hand-off." * (outcome.verdict == "partial")
    return f"{id}: {standing}.{flag} {outcome.reason}".strip()


def report(graph: TaskGraph, room: int) -> str:
    ranked = _ranked(graph)
    share, parts = max(300, min(LONGEST_OUTPUT, room // len(ranked) - 200)), []
    for id, outcome in ranked:
        name = graph.names.get(id, id)
        lines = [headline(id if name == id else f"{id} (agent {name})", outcome)]
        if outcome.files:
            names = one_line(", ".join(outcome.files), 300)
            lines.append(f"Changed {counted(len(outcome.files), 'file')}: {names}")
        if outcome.patch:
            lines.append(
                f"Its {'other ' * bool(outcome.files)}changes are not applied: see {outcome.patch}"
            )
        parts.append("\n".join([*lines, graph.shortened(outcome.text, share)]).strip())
    return "Root cause: " * (ranked[0][1].verdict != "ok") + "\n\n".join(parts)
