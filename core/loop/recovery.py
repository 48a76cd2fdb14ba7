"""Puts a model that has slipped back on its feet, a few times."""

import re
from collections import Counter
from typing import Final, Literal

from pilothouse.core.base.errors import BadArguments, UnknownTool
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import AssistantMessage, Note
from pilothouse.core.protocol.replies import calls_of, text_of
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.session.turn_over import TurnOver

MOST: Final = 3
"""Of each kind, with no sound step in between."""
ReplyFault = Literal["empty", "cut", "malformed", "unknown", "repetition", "announced", "prose"]
_WORDS: Final[dict[ReplyFault, str]] = {
    "empty": "The reply had no text and no call",
    "cut": "The reply was cut off at the model's token limit",
    "malformed": "A call had malformed arguments",
    "unknown": "The model called an unknown tool",
    "repetition": "The reply kept repeating itself, and was dropped",
    "announced": "The model announced an action and did not take it",
    "prose": "The model wrote its plan as prose",
}
_ANNOUNCES: Final = re.compile(
    r"(?:^|[.!\n]\s*)(?:(?:now|next|first|ok|okay),? )*"
    r"(?:i['’]ll|i will|let me|let['’]s|i['’]m going to)"
    r"(?: (?:now|first|also|just|quickly|go ahead and))* "
    r"(?:add|begin|check|create|edit|examine|explore"
    r"|find|fix|implement|inspect|install|list|look|make|modify|open|read|remove|run|search|start"
    r"|take a look|test|try|update|use|verify|write)\b(?P<rest>(?:[^.!?\n]|\.(?=\w))*)[.…]*\Z"
    r"|\w[:：]\Z",
    re.IGNORECASE,
)
_DEPENDS: Final = re.compile(r"\b(if|once|when|after|unless|later|next time)\b", re.IGNORECASE)
_STEP: Final = re.compile(r"^\W{0,6}(?:step )?(?:\d+[.):]|I-\d+)\W", re.IGNORECASE | re.MULTILINE)


class Recovery:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._counts = runtime, Counter[ReplyFault]()

    def tries_again(self, reply: AssistantMessage) -> bool:
        """Comes after the reply's calls have run. Raises when the model is beyond help."""
        journal = self._runtime.journal
        if (slip := self._slip_in(reply)) is None:
            self._counts.clear()
            return False
        self._counts[slip] += 1
        if (count := self._counts[slip]) > MOST:
            return self._give_up(slip, reply)
        journal.notify(f"{_WORDS[slip]}. Asking again ({count} of {MOST}).", "warning")
        # The result of a call says what was wrong with it.
        if slip != "unknown" and (slip != "malformed" or reply.fault):
            journal.record(Note(text=note(f"recover_{slip}")))
        return True

    def _give_up(self, slip: ReplyFault, reply: AssistantMessage) -> bool:
        if slip in ("announced", "prose"):
            return False
        if slip != "empty":
            raise TurnOver("unfinished", f"{_WORDS[slip]}, {MOST + 1} times. Try another model.")
        error = ProviderError(
            "empty", "the reply had no text and no call", reply.model.partition("/")[0]
        )
        if not self._runtime.router.fail_over(self._runtime.router.current, error):
            raise error
        self._counts.clear()
        return True

    def _slip_in(self, reply: AssistantMessage) -> ReplyFault | None:
        calls, text, state = (
            calls_of(reply.parts),
            text_of(reply.parts).strip(),
            self._runtime.state,
        )
        if reply.fault:
            return "cut" if reply.fault == "truncated" else reply.fault
        if reply.stop == "length" and (not calls or isinstance(calls[-1].arguments, str)):
            return "cut"
        for call in calls:
            try:
                self._runtime.toolbox.parse(call)
            except (UnknownTool, BadArguments) as error:
                return "unknown" if isinstance(error, UnknownTool) else "malformed"
        if calls or not text:
            return None if calls else "empty"
        if state.plan_state.draft or state.queued:
            return None
        asks = text.endswith(("?", "？"))
        if (
            state.mode == "plan"
            and len(_STEP.findall(text)) >= 2
            and not self._is_an_answer(text, asks)
        ):
            return "prose"
        found = _ANNOUNCES.search(text[-400:])
        return "announced" if found and not _DEPENDS.search(found["rest"] or "") else None

    def _is_an_answer(self, text: str, asks: bool) -> bool:
        talk = self._runtime.state.conversation
        return (talk.was_asked or asks) and not re.search(r"\bplan\b", text[:200], re.IGNORECASE)
