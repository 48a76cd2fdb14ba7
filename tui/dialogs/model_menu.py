"""A list of models to search, with a thinking level for each."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Final, get_args

from pilothouse.core.base.redaction import Redactor
from pilothouse.core.protocol.base import ThinkingLevel
from pilothouse.core.protocol.commands import SetModel
from pilothouse.core.protocol.models import ModelOffer
from pilothouse.tui.dialogs.search_menu import MenuItem, SearchMenu
from pilothouse.tui.render.lines import BLANK, Line
from pilothouse.tui.render.models import describe_offers, draw_thinking
from pilothouse.tui.render.palette import Palette

HINT: Final = "Enter this session · Ctrl+S default too · Tab thinking"
_NAME_SHARE: Final = 0.5
"""So that the window, the prices and the role fit beside a long name in 80 columns."""
_ALL_LEVELS: Final[tuple[str, ...]] = get_args(ThinkingLevel)


class ModelMenu:
    """Turns the row under the cursor into a `SetModel`. A name that is not listed can be typed."""

    def __init__(
        self,
        offers: Sequence[ModelOffer],
        *,
        provider: str = "",
        base_url: str | None = None,
        example: str = "",
        last_item: MenuItem | None = None,
    ) -> None:
        """With a `provider`, names are shown and typed without it, and are at `base_url`."""
        self._prefix = f"{provider}/" if provider else ""
        self._base_url = base_url
        self._last_item = last_item
        self._offers: dict[str, ModelOffer] = {}
        """By label."""
        self._chosen_levels: dict[str, str] = {}
        """By the model's name, for those whose level the person has changed here."""
        placeholder = f"Type its name, such as {example}" if example else "Type its name"
        self.list = SearchMenu(
            self._take(offers),
            placeholder="Type to search" if offers or not provider else placeholder,
            last_items=self._last_items,
            searches_remarks=False,
            label_share=_NAME_SHARE,
        )

    def replace_offers(self, offers: Sequence[ModelOffer]) -> None:
        self.list.replace_items(self._take(offers))

    def keys(self, choose: Callable[[SetModel], object]) -> dict[str, Callable[[], object]]:
        return {
            "enter": partial(self._choose, choose, save=False),
            "ctrl+s": partial(self._choose, choose, save=True),
            "tab": partial(self._step_level, 1),
            "shift+tab": partial(self._step_level, -1),
        }

    def draw_thinking(self, width: int, palette: Palette) -> list[Line]:
        offer = self._chosen_offer()
        if offer is None:
            return [BLANK]
        return [draw_thinking(_levels_of(offer), self._level_of(offer), width, palette)]

    def _take(self, offers: Sequence[ModelOffer]) -> list[MenuItem]:
        self._offers = {offer.name.removeprefix(self._prefix): offer for offer in offers}
        remarks = describe_offers(list(self._offers.values()))
        rows = zip(self._offers, remarks, strict=True)
        return [MenuItem(label, remark, pick=lambda: None) for label, remark in rows]

    def _last_items(self, query: str) -> list[MenuItem]:
        items = [self._last_item] if self._last_item else []
        if self._typed_offer(query) and query not in self._offers:
            items.insert(0, MenuItem(query, "as typed", pick=lambda: None))
        return items

    def _typed_offer(self, text: str) -> ModelOffer | None:
        name = self._prefix + text
        provider, _, model = name.partition("/")
        # A model's name goes into the log and the settings, where a key must not.
        if not (provider and model) or " " in name or Redactor().spans(text):
            return None
        bare_name, _, level = name.rpartition(":")
        if level not in _ALL_LEVELS:
            return ModelOffer(name=name, base_url=self._base_url, thinking_levels=_ALL_LEVELS)
        return ModelOffer(
            name=bare_name, base_url=self._base_url, thinking_levels=_ALL_LEVELS, thinking=level
        )

    def _chosen_offer(self) -> ModelOffer | None:
        item = self.list.chosen
        if item is None or item is self._last_item:
            return None
        return self._offers.get(item.label) or self._typed_offer(item.label)

    def _level_of(self, offer: ModelOffer) -> str:
        return self._chosen_levels.get(offer.name, offer.thinking or offer.default_thinking)

    def _step_level(self, step: int) -> None:
        offer = self._chosen_offer()
        if offer is None or not (levels := _levels_of(offer)):
            return
        level = self._level_of(offer)
        position = levels.index(level) if level in levels else 0
        self._chosen_levels[offer.name] = levels[(position + step) % len(levels)]

    def _choose(self, choose: Callable[[SetModel], object], *, save: bool) -> None:
        offer = self._chosen_offer()
        if offer is None:
            if self.list.chosen:
                self.list.chosen.pick()
            return
        level = self._level_of(offer)
        is_usual_level = level in ("", offer.default_thinking)
        name = offer.name if is_usual_level else f"{offer.name}:{level}"
        choose(SetModel(model=name, base_url=offer.base_url, save=save))


def _levels_of(offer: ModelOffer) -> tuple[str, ...]:
    if offer.default_thinking or not offer.thinking_levels:
        return offer.thinking_levels
    return ("", *offer.thinking_levels)
