"""Numbers in few characters."""

from rich.segment import Segment

from pilothouse.tui.render.lines import Line
from pilothouse.tui.render.palette import Palette


def tokens(count: int) -> str:
    if count < 1000:
        return str(count)
    return f"{count / 1e3:.1f}k" if count < 999_950 else f"{count / 1e6:.2f}M"


def clock(seconds: float) -> str:
    minutes, second = divmod(max(0, int(seconds)), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{second:02}"


def minutes(seconds: float) -> str:
    return clock(seconds).removeprefix("00:").removeprefix("0")


def duration(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 60 else minutes(seconds)


def line_counts(added: int, removed: int, palette: Palette) -> Line:
    return [Segment(f"+{added}", palette.success), Segment(f" −{removed}", palette.error)]
