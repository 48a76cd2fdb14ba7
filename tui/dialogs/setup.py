"""Sets up a provider: its address, its key, and then one of its models.

    provider -> a region or its like -> key -> models       a hosted provider
    provider -> address -> (key, if it asks for one) -> models  the person's own server

- Nothing is contacted until the person has seen the address and pressed Enter.
- A key is tested by asking for the list of models. Where that shows nothing, the key stays here
  until a model is named, and is tested by one short request to it.
- The engine stores a key once it has passed, or if the person insists.
- The key is in this dialog and in a `TryProvider`, and nowhere else in the client.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Final

from pilothouse.core.protocol.commands import SetModel, TryProvider
from pilothouse.core.protocol.live import Ready
from pilothouse.core.protocol.models import ProviderChoice, ProviderTried
from pilothouse.tui.dialogs.line_editor import LineEditor
from pilothouse.tui.dialogs.model_menu import HINT, ModelMenu
from pilothouse.tui.dialogs.pages import Page, PageDialog
from pilothouse.tui.dialogs.search_menu import MenuItem, SearchMenu
from pilothouse.tui.render.figures import host_of
from pilothouse.tui.render.models import legend_for
from pilothouse.tui.ui import SHOW_DEMO, SessionUi

_HOSTED_BEFORE_LOCAL: Final = 4
_ADDRESS_TIP: Final = "If that is unexpected, go back and check the address. Most end in /v1."
_NEXT_OR_BACK: Final = "Enter goes on · Esc goes back"
_FIRST_MODEL_HINT: Final = "Enter starts, with this as your default · Tab thinking"


class SetupDialog(PageDialog):
    """Opens when a session has no model, and for `/login`."""

    def __init__(self, ui: SessionUi, ready: Ready, provider: str = "") -> None:
        """It starts at `provider`, or else at the provider of a model that lacks its key."""
        self._ui = ui
        self._ready = ready
        self._provider = ready.providers[0]
        self._attempt = TryProvider(provider=self._provider.name)
        """What the person has entered so far."""
        self._tested_model = ""
        """The name that was last tried, which need not be typed again after a bad key."""
        self._earlier_pages: list[Page] = []
        self._request_count = 0
        super().__init__(self._provider_page())
        wanted = provider or ready.wanted_model.partition("/")[0].lower()
        for choice in ready.providers:
            lacks_key = not (choice.local or choice.has_key)
            if choice.name == wanted and (provider or lacks_key):
                self._start_with(choice)
        if not (provider or self._earlier_pages):
            self.page.problem = ready.model_problem

    # Moving between the pages.

    def _go_on(self, page: Page) -> None:
        self.page.problem = ""
        self._earlier_pages.append(self.page)
        self.show(page)

    def _go_back(self) -> None:
        if self._earlier_pages:
            self.show(self._earlier_pages.pop())
        else:
            self.dismiss()

    def _enter(self, **fields: object) -> None:
        self._attempt = self._attempt.model_copy(update=fields)

    # The provider.

    def _provider_page(self) -> Page:
        providers = _in_order(self._ready.providers)
        items = [
            MenuItem(provider.label, _describe(provider), partial(self._start_with, provider))
            for provider in providers
        ]
        is_first_run = self._ready.model is None
        if is_first_run:
            watch_demo = partial(self._ui.exit, SHOW_DEMO)
            items.insert(0, MenuItem("Watch the demo", "scripted; needs no key", watch_demo))
        menu = SearchMenu(items, chosen=len(items) - len(providers), placeholder="Type to search")
        return Page(
            title="Set up a model",
            lead="Where does the model run? Choose a hosted provider, or a local server.",
            body=menu,
            hint="↑↓ Enter choose · Esc closes",
            keys={"enter": lambda: menu.chosen and menu.chosen.pick(), "escape": self._go_back},
        )

    def _start_with(self, provider: ProviderChoice) -> None:
        self._provider = provider
        self._attempt = TryProvider(provider=provider.name)
        if provider.local:
            self._ask_for_address(then=self._try_without_new_key)
        elif provider.address_fields and not provider.other_address:
            self._ask_for_field(0)
        else:
            self._ask_for_key()

    # The address.

    @property
    def _address(self) -> str:
        """Empty for a cloud's own address, which the engine puts together."""
        provider = self._provider
        own_address = "" if provider.address_fields else provider.base_url
        return self._attempt.base_url or provider.other_address or own_address

    @property
    def _destination(self) -> str:
        """Where a request goes, in few words."""
        return host_of(self._address) or self._provider.label

    def _ask_for_address(self, then: Callable[[], None]) -> None:
        line = LineEditor(self._address, placeholder="such as http://127.0.0.1:8080/v1")

        def accept() -> None:
            if address := line.text.strip():
                self._enter(base_url=address)
                then()

        self._go_on(self._text_page("The address of its API:", line, accept))

    def _ask_for_field(self, index: int) -> None:
        fields = self._provider.address_fields
        field = fields[index]
        text = self._attempt.address_fields.get(field.name, field.value)
        line = LineEditor(text, placeholder=f"such as {field.example}")

        def accept() -> None:
            if not (value := line.text.strip()):
                return
            if "://" in value:  # A cloud's console offers the whole address to copy.
                self._enter(base_url=value)
                self._ask_for_key()
                return
            if not re.fullmatch(field.pattern, value):
                self.page.problem = (
                    f"That is not the name of a {field.name}. Give one such as {field.example}, "
                    "or a whole address that starts with https://."
                )
                return
            self._enter(
                base_url=None, address_fields={**self._attempt.address_fields, field.name: value}
            )
            if index + 1 < len(fields):
                self._ask_for_field(index + 1)
            else:
                self._ask_for_key()

        self._go_on(self._text_page(f"The name of your {field.name}:", line, accept))

    def _text_page(self, lead: str, line: LineEditor, accept: Callable[[], None]) -> Page:
        keys: dict[str, Callable[[], object]] = {"enter": accept, "escape": self._go_back}
        return Page(self._provider.label, lead, line, _NEXT_OR_BACK, keys)

    # The key.

    def _ask_for_key(self) -> None:
        provider = self._provider
        line = LineEditor(placeholder="What you paste is not shown", is_secret=True)
        attempt = self._attempt

        def accept() -> None:
            # A later page may have changed the address, and the key must go where this one says.
            self._attempt = attempt
            self._enter(key=line.text.strip())
            if line.text.strip() or provider.key_source:
                self._try(self._take_list)

        lead = "Paste your API key. It is tested, and stored if it works."
        if provider.key_source:
            lead = f"Enter tries the key from {provider.key_source}. Or paste another."
        page = self._text_page(lead, line, accept)
        if not provider.local:
            page.hint = "Enter tests it · Tab for another address · Esc goes back"
            page.keys["tab"] = partial(self._ask_for_address, then=self._ask_for_key)
            if self._address not in ("", provider.base_url):
                is_unchanged = self._address == provider.other_address
                variable = provider.address_variable if is_unchanged else ""
                reason = "" if provider.address_fields else ", and not to the usual address"
                if variable:
                    reason = f", as {variable} says"
                page.warning = f"It goes to {self._address}{reason}."
        self._go_on(page)

    def _try_without_new_key(self) -> None:
        self._enter(key="")
        self._try(self._take_list)

    def _try(self, on_reply: Callable[[ProviderTried], None], **fields: object) -> None:
        """Sends what has been entered. A reply that the person did not wait for is dropped."""
        page = self.page
        page.problem = ""
        page.waiting_for = f"Asking {self._destination}…"
        self._request_count += 1
        request = self._request_count

        def take(tried: ProviderTried) -> None:
            if page.waiting_for and request == self._request_count:
                page.waiting_for = ""
                on_reply(tried)
                self.redraw()

        def fail(problem: str) -> None:
            take(ProviderTried(outcome="failed", problem=problem))

        self._ui.request(self._attempt.model_copy(update=fields), take, fail)

    def _take_list(self, tried: ProviderTried) -> None:
        if tried.outcome in ("works", "no_list"):
            self._ask_for_model(tried)
        elif tried.outcome == "bad_key":
            self._ask_for_another_key(tried.problem)
        else:
            self.page.problem = tried.problem

    def _ask_for_another_key(self, problem: str) -> None:
        if any(map(_is_key_page, [*self._earlier_pages, self.page])):
            while not _is_key_page(self.page):
                self._go_back()
        else:
            self._ask_for_key()
        assert isinstance(self.page.body, LineEditor)
        self.page.body.clear()
        if self._attempt.key or self._provider.key_source:
            self.page.problem = problem
        else:
            self.page.warning = "This server asks for a key."

    # The model.

    def _ask_for_model(self, tried: ProviderTried) -> None:
        provider = self._provider
        is_tested = tried.outcome == "works"
        menu = ModelMenu(
            tried.offers,
            provider=provider.name,
            base_url=tried.base_url,
            example=provider.example_model,
        )
        wanted_provider, _, wanted_model = self._ready.wanted_model.partition("/")
        if self._tested_model.startswith(f"{provider.name}/"):
            menu.list.paste(self._tested_model.partition("/")[2])
        elif wanted_provider.lower() == provider.name:
            menu.list.paste(wanted_model)
        keys = menu.keys(self._finish if is_tested else self._test_model)
        hint = HINT
        if self._ready.model is None and not tried.default_model:
            keys["enter"] = keys["ctrl+s"]
            hint = _FIRST_MODEL_HINT
        page = Page(
            title=provider.label,
            lead=_model_lead(tried),
            body=menu.list,
            hint=f"{hint} · Esc goes back",
            keys={**keys, "escape": self._go_back},
            draw_footer=menu.draw_thinking,
        )
        if is_tested:
            page.success = tried.key_note or f"{self._destination} answers."
        elif tried.problem:
            page.warning = f"{tried.problem} {_ADDRESS_TIP}"
        self._go_on(page)

    def _test_model(self, choice: SetModel) -> None:
        def take(tried: ProviderTried) -> None:
            if tried.outcome == "works":
                if tried.key_note:
                    self._ui.transcript.add_notice(tried.key_note)
                self._finish(choice)
            elif tried.outcome == "bad_key":
                self._ask_for_another_key(tried.problem)
            else:
                self.page.problem = tried.problem
                self.page.warning = f"Ctrl+O uses {choice.model} all the same."
                self.page.keys["ctrl+o"] = partial(self._try, take, untested=True)

        self._tested_model = choice.model
        self._try(take, model=choice.model)

    def _finish(self, choice: SetModel) -> None:
        self._ui.send(choice)
        self.dismiss()


def _in_order(providers: Sequence[ProviderChoice]) -> list[ProviderChoice]:
    """Those with a key come first, and the local servers soon enough to show on a small screen."""
    hosted = [provider for provider in providers if not provider.local]
    local = [provider for provider in providers if provider.local]
    ordered = [*hosted[:_HOSTED_BEFORE_LOCAL], *local, *hosted[_HOSTED_BEFORE_LOCAL:]]
    return sorted(ordered, key=lambda provider: not provider.has_key)


def _describe(provider: ProviderChoice) -> str:
    """It has the provider's name, so that a search finds that too."""
    if provider.has_key:
        return f"key from {provider.key_source} ({provider.name})"
    if provider.local:
        return f"local or your own ({provider.name})"
    return f"hosted ({provider.name})"


def _is_key_page(page: Page) -> bool:
    return isinstance(page.body, LineEditor) and page.body.is_secret


def _model_lead(tried: ProviderTried) -> str:
    if tried.outcome != "works":
        return "Name a model. One short request to it then tests the set-up."
    if not tried.offers:
        return "It lists no models. Load one there, or type a model's name."
    return f"Choose a model. {legend_for(tried.offers)}"
