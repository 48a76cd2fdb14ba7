"""The order of the board's rows, and the cursor among them.

Rows move by themselves, as sessions start, ask and end. These rules keep a key on the session that
the person meant:

- The cursor is on a session, not on a row, and goes wherever that session does.
- While the person moves the cursor, the order is held. The cards still change in place.
- A cursor that lands on a row which has only just changed its session is *unsettled* for a moment,
  as is one that the board itself has had to move. No key may act on it then.
"""

import math
from collections.abc import Sequence
from typing import Final

from pilothouse.core.protocol.cards import SessionCard

HOLD_SECONDS: Final = 1.0
SETTLING_SECONDS: Final = 0.7


class Rows:
    """The cards as they stand on the screen. Times are by `time.monotonic`."""

    def __init__(self) -> None:
        self.cards: list[SessionCard] = []
        self.cursor = 0
        self.top = 0
        self._held_until = -math.inf
        self._unsettled_until = -math.inf
        self._slid_at: dict[int, float] = {}
        """When a row last got another session, for those where that was lately."""

    @property
    def selected(self) -> SessionCard | None:
        return self.cards[self.cursor] if self.cards else None

    def find(self, session: str) -> SessionCard | None:
        return next((card for card in self.cards if card.id == session), None)

    def is_settled(self, now: float) -> bool:
        return now >= self._unsettled_until

    def update(self, cards: Sequence[SessionCard], now: float) -> None:
        placed = self._in_present_order(cards) if now < self._held_until else list(cards)
        self._note_slides(placed, now)
        selected = self.selected
        self.cards = placed
        if selected and not self._select(selected.id):
            self.cursor = max(0, min(self.cursor, len(placed) - 1))
            self._unsettled_until = now + SETTLING_SECONDS

    def lead_to(self, session: str, now: float) -> bool:
        """Takes the cursor to a session unasked. Returns False if that is not in the list."""
        is_listed = self._select(session)
        if is_listed:
            self._unsettled_until = now + SETTLING_SECONDS
        return is_listed

    def move_to(self, index: int, now: float) -> None:
        """Moves the cursor for the person, who chose the row by what they saw a moment ago."""
        self._held_until = now + HOLD_SECONDS
        index = max(0, min(index, len(self.cards) - 1))
        if index == self.cursor:
            return
        self.cursor = index
        has_just_slid = now - self._slid_at.get(index, -math.inf) < SETTLING_SECONDS
        self._unsettled_until = now + SETTLING_SECONDS if has_just_slid else -math.inf

    def in_view(self, height: int, now: float) -> range:
        """Scrolls no further than it takes to show the cursor, and returns the rows that show."""
        top = min(self.top, self.cursor, max(0, len(self.cards) - height))
        top = max(top, self.cursor - height + 1)
        shown = range(top, min(top + height, len(self.cards)))
        if top != self.top and now >= self._held_until:  # The view has followed a session.
            self._slid_at |= dict.fromkeys(shown, now)
        self.top = top
        return shown

    def _select(self, session: str) -> bool:
        """Puts the cursor on a session, and returns whether that is in the list."""
        for index, card in enumerate(self.cards):
            if card.id == session:
                self.cursor = index
                return True
        return False

    def _in_present_order(self, cards: Sequence[SessionCard]) -> list[SessionCard]:
        """New sessions go to the end for now."""
        places = {card.id: index for index, card in enumerate(self.cards)}
        return sorted(cards, key=lambda card: places.get(card.id, len(places)))

    def _note_slides(self, placed: list[SessionCard], now: float) -> None:
        self._slid_at = {
            row: at for row, at in self._slid_at.items() if now - at < SETTLING_SECONDS
        }
        for row, (old, new) in enumerate(zip(self.cards, placed, strict=False)):
            if old.id != new.id:
                self._slid_at[row] = now
