"""The program's exit codes, which scripts rely on. `docs/scripting.md` lists them."""

from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from pilothouse.core.protocol.base import Status

DONE: Final = 0
FAILED: Final = 1
BAD_USAGE: Final = 2
NEEDS_APPROVAL: Final = 3
UNFINISHED: Final = 4
OVER_BUDGET: Final = 5
INTERRUPTED: Final = 130

BY_STATUS: Final["dict[Status, int]"] = {
    "done": DONE,
    "failed": FAILED,
    "needs_approval": NEEDS_APPROVAL,
    "unfinished": UNFINISHED,
    "over_budget": OVER_BUDGET,
    "interrupted": INTERRUPTED,
}
