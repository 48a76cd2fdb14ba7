"""Chooses a model: a provider, its address if it is local, then one of its models."""

from collections.abc import Callable
from typing import Final, Literal

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from pilothouse.core.base.text import printable
from pilothouse.core.protocol.commands import Command, ListModels, SetModel
from pilothouse.core.protocol.live import ModelsListed, ProviderChoice, Ready
from pilothouse.tui.dialogs.choice_list import Choices

DEMO: Final = "demo"
_MODELS_SHOWN: Final = 200


class SetupDialog(ModalScreen[str | None]):
    """Its result is `DEMO`, or None. Nothing is contacted until the person has chosen it."""

    AUTO_FOCUS = ""
    BINDINGS = [
        Binding("escape", "back"),
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
    ]

    def __init__(self, ready: Ready, send: Callable[[Command], None]) -> None:
        super().__init__(classes="dialog")
        self._ready, self._send = ready, send
        self._stage: Literal["provider", "address", "model"] = "provider"
        self._provider: ProviderChoice | None = None
        self._address: str | None = None
        self._models: tuple[str, ...] = ()

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = "Choose a model"
            yield Static(classes="lead")
            yield Input(compact=True)
            yield Choices(compact=True)
            yield Static("↑↓ Enter choose · Esc goes back", classes="hint")

    def on_mount(self) -> None:
        self.query_one(Input).cursor_blink = False
        self._ask_provider()

    def _ask_provider(self) -> None:
        providers = self._ready.providers
        hosted = [provider for provider in providers if not provider.local]
        options = [_option(p.name, p.label, "its key is set") for p in hosted if p.has_key]
        lead = "Choose where the model runs."
        if not options:
            names = ", ".join(provider.key_variable or "" for provider in hosted)
            lead += f" For a hosted one, set its key and start again: {names}."
        options += [_option(p.name, p.label, "your own server") for p in providers if p.local]
        options.append(_option(DEMO, "Watch the demo", "scripted; needs no key"))
        self._present("provider", lead, options, problem=self._ready.model_problem)

    def _ask_address(self, provider: ProviderChoice) -> None:
        lead = f"{provider.label}: the address of its API."
        self._present("address", lead, [], self._address or provider.base_url)

    def _ask_model(self, provider: ProviderChoice) -> None:
        self._models = ()
        self._present("model", f"Asking {provider.label} for its models…", [], "")
        self._send(ListModels(provider=provider.name, base_url=self._address))

    def show_models(self, listed: ModelsListed) -> None:
        if self._stage != "model" or not self._provider or listed.provider != self._provider.name:
            return
        self._models = listed.models
        lead = "Pick a model, or type its name. It becomes your default."
        if not listed.models:
            lead = "No models were listed. Type a model's name, or go back."
        self._present("model", lead, [], self.query_one(Input).value, listed.problem)
        self._filter()

    def _present(
        self,
        stage: Literal["provider", "address", "model"],
        lead: str,
        options: list[Option],
        typed: str | None = None,
        problem: str = "",
    ) -> None:
        self._stage = stage
        trouble = (f"{printable(problem)}\n" if problem else "", "$error")
        self.query_one(".lead", Static).update(Content.assemble(trouble, lead))
        line = self.query_one(Input)
        example = "Type it here, such as http://HOST:PORT/v1"
        line.placeholder = example if stage == "address" else "Type to filter"
        line.set_class(typed is None, "hidden")
        line.value = typed or ""
        self._offer(options)
        self.set_focus(self.query_one(OptionList) if typed is None else line)

    def _offer(self, options: list[Option]) -> None:
        choices = self.query_one(OptionList).set_options(options)
        choices.highlighted = 0 if options else None
        choices.set_class(not options, "hidden")

    def _filter(self) -> None:
        typed = self.query_one(Input).value.strip()
        names = [name for name in self._models if typed.lower() in name.lower()][:_MODELS_SHOWN]
        names.sort(key=lambda name: name != typed)
        options = [_option(name, name, "") for name in dict.fromkeys(names)]
        if typed and typed not in names:
            options.append(_option(typed, typed, "as typed"))
        self._offer(options)

    def on_input_changed(self) -> None:
        if self._stage == "model":
            self._filter()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self._stage == "model":
            self.query_one(OptionList).action_select()
        elif self._provider and (address := event.value.strip()):
            self._address = address
            self._ask_model(self._provider)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        chosen = event.option.id or ""
        if self._stage == "model" and self._provider:
            name = f"{self._provider.name}/{chosen}"
            self._send(SetModel(model=name, base_url=self._address, save=True))
            self.dismiss()
        elif chosen == DEMO:
            self.dismiss(DEMO)
        else:
            provider = next(p for p in self._ready.providers if p.name == chosen)
            self._provider, self._address = provider, None
            (self._ask_address if provider.local else self._ask_model)(provider)

    def action_move(self, by: int) -> None:
        choices = self.query_one(OptionList)
        choices.action_cursor_down() if by > 0 else choices.action_cursor_up()

    def action_back(self) -> None:
        if self._stage == "provider":
            self.dismiss()
        elif self._stage == "model" and self._provider and self._provider.local:
            self._ask_address(self._provider)
        else:
            self._ask_provider()


def _option(id: str, label: str, remark: str) -> Option:
    return Option(Content.assemble(f"  {printable(label):<30} ", (remark, "dim")), id=id)
