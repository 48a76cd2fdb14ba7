"""Chooses a model: a provider, its address if it is local, then one of its models."""

from typing import Final, Literal

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from pilothouse.core.base.text import printable
from pilothouse.core.protocol.commands import ListModels, SetModel
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.live import ModelsListed, ProviderChoice, Ready
from pilothouse.tui.dialogs.choice_list import ChoiceList
from pilothouse.tui.panes.base import EventSubscriber
from pilothouse.tui.state.view import SessionView
from pilothouse.tui.ui import SHOW_DEMO, SessionUi

Stage = Literal["provider", "address", "model"]

_MODELS_SHOWN: Final = 200


class SetupDialog(ModalScreen[None], EventSubscriber):
    """The dialog of `/model`. Nothing is contacted until the person has chosen it."""

    AUTO_FOCUS = ""
    BINDINGS = [
        Binding("escape", "back"),
        Binding("up", "move_up"),
        Binding("down", "move_down"),
    ]

    def __init__(self, ui: SessionUi, ready: Ready) -> None:
        super().__init__(classes="dialog")
        self._ui = ui
        self._ready = ready
        self._stage: Stage = "provider"
        self._provider: ProviderChoice | None = None
        self._address: str | None = None
        self._models: tuple[str, ...] = ()

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = "Choose a model"
            yield Static(classes="lead")
            yield Input(compact=True)
            yield ChoiceList(compact=True)
            yield Static("↑↓ Enter choose · Esc goes back", classes="hint")

    def handle_event(self, event: Event, view: SessionView) -> None:
        if event.type == "models_listed":
            self._show_models(event)

    def on_mount(self) -> None:
        self.query_one(Input).cursor_blink = False
        self._ask_for_provider()

    def on_input_changed(self) -> None:
        if self._stage == "model":
            self._filter_models()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self._stage == "model":
            self.query_one(OptionList).action_select()
        elif self._provider and (address := event.value.strip()):
            self._address = address
            self._ask_for_model(self._provider)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        chosen = event.option.id or ""
        if self._stage == "model" and self._provider:
            name = f"{self._provider.name}/{chosen}"
            self._ui.send(SetModel(model=name, base_url=self._address, save=True))
            self.dismiss()
        elif chosen == SHOW_DEMO:
            self._ui.exit(SHOW_DEMO)
        else:
            self._choose_provider(chosen)

    def action_move_up(self) -> None:
        self.query_one(OptionList).action_cursor_up()

    def action_move_down(self) -> None:
        self.query_one(OptionList).action_cursor_down()

    def action_back(self) -> None:
        if self._stage == "provider":
            self.dismiss()
        elif self._stage == "model" and self._provider and self._provider.local:
            self._ask_for_address(self._provider)
        else:
            self._ask_for_provider()

    def _ask_for_provider(self) -> None:
        local = [provider for provider in self._ready.providers if provider.local]
        hosted = [provider for provider in self._ready.providers if not provider.local]
        usable = [provider for provider in hosted if provider.has_key]
        lead = "Choose where the model runs."
        if not usable:
            variables = ", ".join(provider.key_variable or "" for provider in hosted)
            lead += f" For a hosted one, set its key and start again: {variables}."
        options = [
            *(_option(provider.name, provider.label, "its key is set") for provider in usable),
            *(_option(provider.name, provider.label, "your own server") for provider in local),
            _option(SHOW_DEMO, "Watch the demo", "scripted; needs no key"),
        ]
        self._show_stage("provider", lead, options=options, problem=self._ready.model_problem)

    def _choose_provider(self, name: str) -> None:
        provider = next(provider for provider in self._ready.providers if provider.name == name)
        self._provider = provider
        self._address = None
        if provider.local:
            self._ask_for_address(provider)
        else:
            self._ask_for_model(provider)

    def _ask_for_address(self, provider: ProviderChoice) -> None:
        lead = f"{provider.label}: the address of its API."
        self._show_stage("address", lead, text=self._address or provider.base_url)

    def _ask_for_model(self, provider: ProviderChoice) -> None:
        def show_failure(problem: str) -> None:
            if self.is_active:
                self._show_models(ModelsListed(provider=provider.name, problem=problem))

        self._models = ()
        self._show_stage("model", f"Asking {provider.label} for its models…", text="")
        command = ListModels(provider=provider.name, base_url=self._address)
        self._ui.request(command, on_error=show_failure)

    def _show_models(self, listed: ModelsListed) -> None:
        if self._stage != "model" or not self._provider or listed.provider != self._provider.name:
            return
        self._models = listed.models
        if listed.models:
            lead = "Pick a model, or type its name. It becomes your default."
        else:
            lead = "No models were listed. Type a model's name, or go back."
        self._show_stage("model", lead, text=self.query_one(Input).value, problem=listed.problem)
        self._filter_models()

    def _filter_models(self) -> None:
        typed = self.query_one(Input).value.strip()
        names = [name for name in self._models if typed.lower() in name.lower()][:_MODELS_SHOWN]
        names.sort(key=lambda name: name != typed)  # An exact match comes first.
        options = [_option(name, name, "") for name in dict.fromkeys(names)]
        if typed and typed not in names:
            options.append(_option(typed, typed, "as typed"))
        self._set_options(options)

    def _show_stage(
        self,
        stage: Stage,
        lead: str,
        *,
        options: list[Option] | None = None,
        text: str | None = None,
        problem: str = "",
    ) -> None:
        """With `text`, there is a line to type in, which starts with it."""
        self._stage = stage
        problem_line = f"{printable(problem)}\n" if problem else ""
        self.query_one(".lead", Static).update(Content.assemble((problem_line, "$error"), lead))
        line = self.query_one(Input)
        if stage == "address":
            line.placeholder = "Type it here, such as http://HOST:PORT/v1"
        else:
            line.placeholder = "Type to filter"
        line.set_class(text is None, "hidden")
        line.value = text or ""
        self._set_options(options or [])
        self.set_focus(self.query_one(OptionList) if text is None else line)

    def _set_options(self, options: list[Option]) -> None:
        menu = self.query_one(OptionList)
        menu.set_options(options)
        menu.highlighted = 0 if options else None
        menu.set_class(not options, "hidden")


def _option(option_id: str, label: str, remark: str) -> Option:
    return Option(Content.assemble(f"  {printable(label):<30} ", (remark, "dim")), id=option_id)
