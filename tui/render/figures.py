"""Formats counts, durations and addresses in few characters."""

from collections.abc import Collection
from typing import Final

from rich.segment import Segment

from pilothouse.tui.render.lines import Line
from pilothouse.tui.render.palette import Palette

_ROUNDS_TO_A_MILLION: Final = 999_950
"""From here on, thousands would be shown as 1000.0k."""


def tokens(count: int) -> str:
    """Formats a count as `950`, `12.3k` or `1.25M`."""
    if count < 1000:
        return str(count)
    if count < _ROUNDS_TO_A_MILLION:
        return f"{count / 1e3:.1f}k"
    return f"{count / 1e6:.2f}M"


def clock(seconds: float) -> str:
    """Formats a duration at a fixed width, as `00:02:05`."""
    total_minutes, second = divmod(max(0, int(seconds)), 60)
    hour, minute = divmod(total_minutes, 60)
    return f"{hour:02}:{minute:02}:{second:02}"


def minutes(seconds: float) -> str:
    """Formats a duration as `2:05` or `1:02:05`."""
    return clock(seconds).removeprefix("00:").removeprefix("0")


def duration(seconds: float) -> str:
    """Formats a duration as `4.2s` below a minute, and as `2:05` from there on."""
    if seconds < 60:
        return f"{seconds:.1f}s"
    return minutes(seconds)


def host_of(address: str) -> str:
    """Returns the host and the port, which say in few letters where an address leads."""
    authority = address.partition("://")[2].partition("/")[0].partition("?")[0]
    return authority.rpartition("@")[2] or address


def line_counts(added: int, removed: int, palette: Palette) -> Line:
    """Draws the size of a change, as `+12 -3`."""
    return [Segment(f"+{added}", palette.success), Segment(f" −{removed}", palette.error)]


def total_line_counts(counts: Collection[tuple[int, int]], palette: Palette) -> Line:
    """Draws the size of a change to several files, from the lines added and removed in each."""
    added = sum(added for added, _ in counts)
    removed = sum(removed for _, removed in counts)
    return line_counts(added, removed, palette)
