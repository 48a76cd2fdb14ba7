"""Splits a batch into the groups that run one after another."""

from collections.abc import Callable, Sequence
from itertools import groupby

from pilothouse.core.protocol.entries import CallOutcome
from pilothouse.core.protocol.replies import ToolCall


def in_groups(
    calls: Sequence[ToolCall], reads_only: Callable[[ToolCall], bool]
) -> list[list[ToolCall]]:
    """Adjacent read-only calls share a group. Any other call has one to itself."""
    groups: list[list[ToolCall]] = []
    for are_read_only, adjacent in groupby(calls, reads_only):
        if are_read_only:
            groups.append(list(adjacent))
        else:
            groups.extend([call] for call in adjacent)
    return groups


def stops_batch(outcome: CallOutcome, *, reads_only: bool) -> bool:
    """Whether all the calls after this one are skipped, even those that only read."""
    if outcome == "refused":
        return True
    return outcome == "interrupted" and not reads_only
