"""Says in a few words how the last turn ended, for the status bar and the window's title."""

from typing import TYPE_CHECKING, Final, NamedTuple

from pilothouse.tui.render.messages import Tone
from pilothouse.tui.render.verdict import verdict_tone

if TYPE_CHECKING:
    from pilothouse.core.protocol.entries import Result


class OutcomeLabel(NamedTuple):
    """A label with its colour."""

    label: str
    tone: Tone


_BY_STATUS: Final = {
    # The model's stopping proves nothing, so only a verdict can make this green.
    "done": OutcomeLabel("✓ Done", "muted"),
    "failed": OutcomeLabel("✗ Failed", "error"),
    "needs_approval": OutcomeLabel("! Needs approval", "warning"),
    "unfinished": OutcomeLabel("! Unfinished", "warning"),
    "over_budget": OutcomeLabel("! Over budget", "warning"),
    "interrupted": OutcomeLabel("■ Interrupted", "warning"),
}
_DONE_BY_VERDICT: Final = {
    "proved": "✓ Done, proved",
    "checked": "✓ Done, checked",
    "unchecked": "○ Done, not checked",
    "failing": "✗ Failing",
}


def outcome_of(result: "Result", *, is_stale: bool) -> OutcomeLabel:
    proof = result.proof
    if result.status != "done" or proof is None or verdict_tone(proof) == "muted":
        return _BY_STATUS[result.status]
    if is_stale:
        return OutcomeLabel("! Stale verdict", "warning")
    return OutcomeLabel(_DONE_BY_VERDICT[proof.verdict], verdict_tone(proof))
