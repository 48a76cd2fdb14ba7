"""Words the outcomes of a task graph, with the root cause first."""

from collections.abc import Mapping
from typing import Final

from pilothouse.core.agents.task_graph import LONGEST_OUTPUT, TaskGraph, shorten
from pilothouse.core.base.text import counted, one_line
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.agents import AgentFinished, Outcome

_WORST_FIRST: Final = ("failed", "partial", "stopped", "skipped", "ok")
_HEADING_BYTES: Final = 200
_LEAST_SHARE_BYTES: Final = 300


def worst(graph: TaskGraph) -> tuple[str, Outcome]:
    """Returns the id and the outcome of the task that went worst."""
    return _worst_first(graph.outcomes)[0]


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
    outcomes = {_label(graph, id): outcome for id, outcome in graph.outcomes.items()}
    return report_outcomes(graph.parent, outcomes, room)


def report_once(graph: TaskGraph, room: int) -> str:
    """Leaves out the outcomes that the parent's model has been given, and so may be empty."""
    endings = {_label(graph, id): ending for id, ending in graph.endings.items()}
    return report_endings_once(graph.parent, endings, room)


def report_endings_once(parent: Runtime, endings: Mapping[str, AgentFinished], room: int) -> str:
    unreported = parent.subagents.unreported
    outcomes = {}
    for label, ending in endings.items():
        if unreported.get(ending.agent) is ending:
            outcomes[label] = unreported.pop(ending.agent).outcome
    return report_outcomes(parent, outcomes, room)


def report_outcomes(parent: Runtime, outcomes: Mapping[str, Outcome], room: int) -> str:
    if not outcomes:
        return ""
    ordered = _worst_first(outcomes)
    share = room // len(ordered) - _HEADING_BYTES
    share = max(_LEAST_SHARE_BYTES, min(LONGEST_OUTPUT, share))
    text = "\n\n".join(_section(parent, label, outcome, share) for label, outcome in ordered)
    _, worst_outcome = ordered[0]
    return text if worst_outcome.verdict == "ok" else f"Root cause: {text}"


def _worst_first(outcomes: Mapping[str, Outcome]) -> list[tuple[str, Outcome]]:
    """Of equals, the one that ended first leads."""
    return sorted(outcomes.items(), key=lambda pair: _WORST_FIRST.index(pair[1].verdict))


def _label(graph: TaskGraph, id: str) -> str:
    name = graph.agent_names.get(id, id)
    return id if name == id else f"{id} (agent {name})"


def _section(parent: Runtime, label: str, outcome: Outcome, room: int) -> str:
    lines = [headline(label, outcome)]
    if outcome.files:
        names = one_line(", ".join(outcome.files), 300)
        lines.append(f"Changed {counted(len(outcome.files), 'file')}: {names}")
    if outcome.patch and outcome.verdict == "ok":
        lines.append(f"It redid earlier changes that no longer applied. Those are {outcome.patch}")
    elif outcome.patch:
        changes = "other changes" if outcome.files else "changes"
        lines.append(f"Its {changes} are not applied: see {outcome.patch}")
    lines.append(shorten(parent, outcome.text, room))
    return "\n".join(lines).strip()
