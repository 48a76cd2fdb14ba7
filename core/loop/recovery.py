"""Tells a model what was wrong with its reply and asks again, a few times.

The text for each fault is in `prompts/notes/recover_FAULT.md`.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Final, Literal

from pilothouse.core.base.errors import BadArguments, UnknownTool
from pilothouse.core.loop.model_router import ModelRouter
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import AssistantMessage, Note
from pilothouse.core.protocol.replies import ToolCall, calls_of, text_of
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.turn_over import TurnOver
from pilothouse.core.tools.toolbox import Toolbox

MOST_RETRIES: Final = 3
"""For each kind of fault, with no sound reply in between."""
ReplyFault = Literal["empty", "cut", "malformed", "unknown", "repetition", "announced", "prose"]
_DESCRIPTIONS: Final[dict[ReplyFault, str]] = {
    "empty": "The reply had no text and no call",
    "cut": "The reply was cut off at the model's token limit",
    "malformed": "A call had malformed arguments",
    "unknown": "The model called an unknown tool",
    "repetition": "The reply kept repeating itself, and was dropped",
    "announced": "The model announced an action and did not take it",
    "prose": "The model wrote its plan as prose",
}
_ANNOUNCEMENT: Final = re.compile(
    r"(?:^|[.!\n]\s*)(?:(?:now|next|first|ok|okay),? )*"
    r"(?:i['’]ll|i will|let me|let['’]s|i['’]m going to)"
    r"(?: (?:now|first|also|just|quickly|go ahead and))* "
    r"(?:add|begin|check|create|edit|examine|explore"
    r"|find|fix|implement|inspect|install|list|look|make|modify|open|read|remove|run|search|start"
    r"|take a look|test|try|update|use|verify|write)\b(?P<rest>(?:[^.!?\n]|\.(?=\w))*)[.…]*\Z"
    r"|\w[:：]\Z",
    re.IGNORECASE,
)
"""A last sentence such as "Now I'll run the tests.", or a last word with a colon."""
_CONDITION: Final = re.compile(r"\b(if|once|when|after|unless|later|next time)\b", re.IGNORECASE)
_NUMBERED_STEP: Final = re.compile(
    r"^\W{0,6}(?:step )?(?:\d+[.):]|I-\d+)\W", re.IGNORECASE | re.MULTILINE
)


class Recovery:
    """Counts one turn's faulty replies."""

    def __init__(self, journal: Journal, toolbox: Toolbox, router: ModelRouter) -> None:
        self._journal = journal
        self._toolbox = toolbox
        self._router = router
        self._counts: Counter[ReplyFault] = Counter()

    def asks_again(self, reply: AssistantMessage) -> bool:
        """Comes after the reply's calls have run. Raises when the model is beyond help."""
        fault = self._fault_in(reply)
        if fault is None:
            self._counts.clear()
            return False
        self._counts[fault] += 1
        count = self._counts[fault]
        if count > MOST_RETRIES:
            return self._last_resort(fault, reply)
        description = _DESCRIPTIONS[fault]
        self._journal.notify(f"{description}. Asking again ({count} of {MOST_RETRIES}).", "warning")
        a_result_explains_it = fault == "unknown" or (fault == "malformed" and not reply.fault)
        if not a_result_explains_it:
            self._journal.record(Note(text=note(f"recover_{fault}")))
        return True

    def _last_resort(self, fault: ReplyFault, reply: AssistantMessage) -> bool:
        if fault in ("announced", "prose"):
            return False  # These are guesses, so the reply stands.
        if fault != "empty":
            reason = f"{_DESCRIPTIONS[fault]}, {MOST_RETRIES + 1} times. Try another model."
            raise TurnOver("unfinished", reason)
        provider = reply.model.partition("/")[0]
        error = ProviderError("empty", "the reply had no text and no call", provider)
        if not self._router.fail_over(self._router.current, error):
            raise error
        self._counts.clear()
        return True

    def _fault_in(self, reply: AssistantMessage) -> ReplyFault | None:
        if reply.fault:
            return "cut" if reply.fault == "truncated" else reply.fault
        calls = calls_of(reply.parts)
        ends_in_a_whole_call = bool(calls) and not isinstance(calls[-1].arguments, str)
        if reply.stop == "length" and not ends_in_a_whole_call:
            return "cut"
        if calls:
            return self._fault_in_calls(calls)
        return self._fault_in_text(text_of(reply.parts).strip())

    def _fault_in_calls(self, calls: Sequence[ToolCall]) -> ReplyFault | None:
        for call in calls:
            try:
                self._toolbox.parse(call)
            except UnknownTool:
                return "unknown"
            except BadArguments:
                return "malformed"
        return None

    def _fault_in_text(self, text: str) -> ReplyFault | None:
        state = self._journal.state
        if not text:
            return "empty"
        if state.plan_state.draft or state.queued:
            return None
        if state.mode == "plan" and self._is_plan_in_prose(text):
            return "prose"
        announcement = _ANNOUNCEMENT.search(text[-400:])
        if announcement and not _CONDITION.search(announcement["rest"] or ""):
            return "announced"
        return None

    def _is_plan_in_prose(self, text: str) -> bool:
        if len(_NUMBERED_STEP.findall(text)) < 2:
            return False
        calls_itself_a_plan = re.search(r"\bplan\b", text[:200], re.IGNORECASE) is not None
        is_dialogue = self._journal.state.latest_exchange.is_question or text.endswith(("?", "？"))
        return calls_itself_a_plan or not is_dialogue
