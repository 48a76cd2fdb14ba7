"""The dialog of `/model`.

It opens at once. The models that the person uses come first, and need no request. The lists of the
providers that are set up are added below them as they arrive.
"""

from collections.abc import Callable
from typing import Final

from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.commands import ListModels, SetModel, ShowUsualModels
from pilothouse.core.protocol.models import ModelOffer, ModelsListed, UsualModelsShown
from pilothouse.tui.dialogs.model_menu import HINT, ModelMenu
from pilothouse.tui.dialogs.pages import Page, PageDialog
from pilothouse.tui.dialogs.search_menu import MenuItem
from pilothouse.tui.render.lines import Line, fit, span
from pilothouse.tui.render.models import legend_for
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.ui import SessionUi

_ROWS: Final = 12


class ModelPicker(PageDialog):
    """Changes this session's model, and the default only if the person asks."""

    def __init__(self, ui: SessionUi, open_setup: Callable[[], object]) -> None:
        self._ui = ui
        self._open_setup = open_setup
        self._usual: tuple[ModelOffer, ...] = ()
        self._lists: dict[str, ModelsListed | None] = {}
        """By provider. None while its list is on its way."""
        self._legend = ""
        last_item = MenuItem("Add a provider or a key…", "", self._leave_for_setup)
        self._menu = ModelMenu([], last_item=last_item)
        page = Page(
            title="Model",
            lead="",
            body=self._menu.list,
            hint=f"{HINT} · Esc closes",
            keys={**self._menu.keys(self._choose), "escape": self.dismiss},
            least_rows=_ROWS,
            draw_footer=self._draw_footer,
        )
        super().__init__(page)

    def on_mount(self) -> None:
        self._ui.request(ShowUsualModels(), self._take_usual)

    def _take_usual(self, shown: UsualModelsShown) -> None:
        if not self.is_attached:
            return
        self._usual = shown.offers
        for provider, base_url in shown.providers.items():
            self._lists[provider] = None
            self._ui.request(ListModels(provider=provider, base_url=base_url), self._take_list)
        self._update_menu()

    def _take_list(self, listed: ModelsListed) -> None:
        self._lists[listed.provider] = listed
        self._update_menu()

    def _update_menu(self) -> None:
        lists = filter(None, self._lists.values())
        listed = {offer.name: offer for each_list in lists for offer in each_list.offers}
        usual = [_with_facts(offer, listed.pop(offer.name, None)) for offer in self._usual]
        offers = [*usual, *listed.values()]
        self._menu.replace_offers(offers)
        self._legend = legend_for(offers)
        self.redraw()

    def _choose(self, command: SetModel) -> None:
        self._ui.send(command)
        self.dismiss()

    def _leave_for_setup(self) -> None:
        self.dismiss()
        self._open_setup()

    def _draw_footer(self, width: int, palette: Palette) -> list[Line]:
        awaited = [provider for provider, listed in self._lists.items() if listed is None]
        problems = [listed.problem for listed in self._lists.values() if listed and listed.problem]
        if awaited:
            status = span(f" Asking {', '.join(awaited)} for more…", palette.muted)
        elif problems:
            status = span(f" ! {one_line(' '.join(problems))}", palette.warning)
        else:
            status = span(f" {self._legend}", palette.muted)
        return [fit([status], width), *self._menu.draw_thinking(width, palette)]


def _with_facts(usual: ModelOffer, listed: ModelOffer | None) -> ModelOffer:
    """A provider's list knows the window and the price better than the name alone does."""
    if listed is None or listed.base_url != usual.base_url:
        return usual
    return listed.model_copy(update={"role": usual.role, "thinking": usual.thinking})
