"""The three answers that a stop gate can give."""

from dataclasses import dataclass
from typing import Protocol

from pilothouse.core.protocol.base import Status


@dataclass(frozen=True)
class Pass:
    """The gate has nothing against the turn's end."""


@dataclass(frozen=True)
class SendBack:
    """The model must go on. With no note, a message or a report is already waiting for it."""

    note: str = ""
    notice: str = ""


@dataclass(frozen=True)
class Fail:
    """The turn ends, but is not done."""

    status: Status
    reason: str


Decision = Pass | SendBack | Fail


class StopGate(Protocol):
    """One condition for ending a turn. A gate lives for one turn, and may count its send-backs."""

    async def decide(self) -> Decision: ...
