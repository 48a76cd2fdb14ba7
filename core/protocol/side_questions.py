"""A question about the conversation that does not become part of it."""

from typing import Literal

from pilothouse.core.protocol.base import Ticketed


class AskSideQuestion(Ticketed):
    """Asks the model, even during a turn. Only the cost is logged. The reply is `SideAnswer`."""

    type: Literal["ask_side_question"] = "ask_side_question"
    text: str


class SideAnswer(Ticketed):
    """The reply to `AskSideQuestion`. Each has all the text so far, and replaces the last."""

    type: Literal["side_answer"] = "side_answer"
    text: str
    is_whole: bool
