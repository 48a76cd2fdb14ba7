"""What a client can say while a request waits to be sent again, and the words for such a wait."""

from typing import Final, Literal

from pilothouse.core.protocol.base import Ticketed
from pilothouse.core.protocol.replies import ProviderFailure

_CAUSES: Final[dict[ProviderFailure | None, str]] = {
    "rate_limit": "rate limit",
    "quota": "usage limit",
    "overloaded": "overloaded",
    "network": "no connection",
    "timeout": "no answer",
    "unknown_ending": "unknown ending",
}


class RetryNow(Ticketed):
    """Cuts short the wait of every request that has failed. It is refused if none is waiting."""

    type: Literal["retry_now"] = "retry_now"


def cause_in_words(cause: ProviderFailure | None) -> str:
    """Returns a word or two for why a request is sent again."""
    return _CAUSES.get(cause, "failed")
