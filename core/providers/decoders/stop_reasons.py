"""What the words with which a server ends a reply mean.

One table serves all wire formats, since gateways pass on the words of the vendor behind them. Only
a word that is listed as `end` is success. A word that is not listed is a failure.
"""

from typing import Final, Literal

from pilothouse.core.providers.failures import ProviderError

Meaning = Literal["end", "length", "window", "refusal", "malformed", "broke", "lasting", "unknown"]

_RETRIES_IF_UNKNOWN: Final = 2
"""Each retry pays for a whole reply, and a server may end every reply with the same word."""
_REASONS: Final[dict[Meaning, str]] = {
    "end": "stop end end_turn stop_sequence eos eos_token complete completed "
    "tool_calls tool_call tool_use function_call",
    "length": "length max_tokens max_output_tokens model_length pause_turn",
    "window": "model_context_window_exceeded",
    "refusal": "refusal content_filter content_filtered guardrail_intervened sensitive safety "
    "recitation language blocklist prohibited_content spii escalation model_armor "
    "image_safety image_prohibited_content image_recitation",
    "malformed": "malformed_function_call unexpected_tool_call too_many_tool_calls "
    "malformed_tool_use schema_enforcement_failed",
    "broke": "error failed network_error insufficient_system_resource abort aborted cancelled "
    "server_timeout malformed_response",
    "lasting": "missing_thought_signature pup_limited_disabled",
}
_MEANINGS: Final = {
    reason: meaning for meaning, reasons in _REASONS.items() for reason in reasons.split()
}


def meaning_of(reason: str) -> Meaning:
    return _MEANINGS.get(reason.lower(), "unknown")


def failure_for(reason: str, detail: str, *, has_content: bool) -> ProviderError | None:
    """Returns the error that a stop reason stands for, or None if the reply can be used."""
    stated = f"{reason}: {detail}" if detail else reason
    match meaning_of(reason):
        case "broke":
            return ProviderError("overloaded", f"the server broke off the reply ({stated})")
        case "lasting":
            return ProviderError("bad_request", f"the server would not reply ({stated})")
        case "window" if not has_content:
            return ProviderError("overflow", f"the window has no room for a reply ({stated})")
        case "unknown":
            message = f"the reply may not be whole, since it ended for an unknown reason ({stated})"
            return ProviderError("unknown_ending", message, most_retries=_RETRIES_IF_UNKNOWN)
        case _:
            return None
