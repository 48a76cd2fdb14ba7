"""Our targets, each a ratio to codex within one run, and the table that says which are met."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from mock_model import Json

RIVAL = "codex"


class Target(NamedTuple):
    """One of a scenario's metrics, and the highest ratio to the rival's that will do."""

    title: str
    scenario: str
    metric: str
    ratio: float
    contestant: str = "pilothouse"


TARGETS = [
    Target("Launch to key echo", "launch", "echo_s", 1.0),
    Target("Launch to first request", "launch", "first_request_s", 1.0),
    Target("Key echo p95 in a stream", "stream", "key_p95_ms", 1.0),
    Target("Key echo p95 under 200 MB of output", "flood", "key_p95_ms", 1.0),
    Target("Stream: lag at its end", "stream", "lag_ms", 2.0),
    Target("Stream: CPU", "stream", "cpu_s", 0.45),
    Target("Idle memory", "idle", "rss_mb", 0.57),
    Target("Memory after 300 steps", "steps", "rss_mb", 0.53),
    Target(
        "Step overhead with the sandbox and the verifier on",
        "steps",
        "last20_ms",
        0.3,
        contestant="pilothouse-sandboxed",
    ),
]


def targets_table(trials: Sequence[Json]) -> str:
    """Returns Markdown with a row for every target, including those that were not measured."""
    rows = [["Measure", "Pilothouse", RIVAL, "Ratio", "Target", "Result"], ["---"] * 6]
    rows += [_row(target, trials) for target in TARGETS]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _row(target: Target, trials: Sequence[Json]) -> list[str]:
    ours = _median(trials, target, target.contestant)
    theirs = _median(trials, target, RIVAL)
    unit = target.metric.rpartition("_")[2].replace("mb", "MB")
    figures = ["-" if value is None else f"{value:.4g} {unit}" for value in (ours, theirs)]
    if ours is None or not theirs:
        return [target.title, *figures, "-", str(target.ratio), "not measured"]
    ratio = ours / theirs
    result = "met" if ratio <= target.ratio else "missed"
    return [target.title, *figures, f"{ratio:.2f}", str(target.ratio), result]


def _median(trials: Sequence[Json], target: Target, contestant: str) -> float | None:
    values = [
        trial["metrics"][target.metric]
        for trial in trials
        if (trial["scenario"], trial["contestant"]) == (target.scenario, contestant)
        and not trial["error"]
    ]
    return statistics.median(values) if values else None
