"""The slash commands that show things, and change how they look."""

from functools import partial
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import counted, one_line
from pilothouse.core.protocol.commands import SaveTheme, ShowContext
from pilothouse.core.settings.home import Home
from pilothouse.themes.loader import load_theme, theme_names
from pilothouse.tui.commands.base import SlashCommand, require_ready, require_view
from pilothouse.tui.commands.parsing import parse_status
from pilothouse.tui.dialogs.picker import Picker
from pilothouse.tui.dialogs.search_menu import MenuItem
from pilothouse.tui.render import figures
from pilothouse.tui.render.inventory import inventory_block
from pilothouse.tui.render.listings import context_block, facts_block
from pilothouse.tui.ui import SessionUi

_SANDBOX_STATES: Final = {"testing": "not tested yet", "missing": "not available"}


def _overview(ui: SessionUi, _: str) -> None:
    ui.run_action("overview")


def _search(ui: SessionUi, query: str) -> None:
    ui.layout.begin_search(query)


def _history(ui: SessionUi, _: str) -> None:
    messages = ui.prompt.sent.messages
    if not messages:
        raise UserError("Nothing has been sent from this folder yet. Send a message first.")
    items = [
        MenuItem(one_line(message), "", partial(ui.prompt.restore, message))
        for message in reversed(messages)
    ]
    ui.show_dialog(Picker("Earlier messages", items))


def _copy(ui: SessionUi, _: str) -> None:
    last_reply = require_view(ui).last_reply
    selections = (pane.selected_text() for pane in ui.layout.panes.values())
    text = ui.prompt.selected_text or next(filter(None, selections), last_reply)
    if not text:
        raise UserError("There is nothing to copy yet. Select some text, or wait for a reply.")
    ui.copy(text)


def _context(ui: SessionUi, _: str) -> None:
    ui.request(ShowContext(), lambda context: ui.transcript.add(context_block(context)))


def _status(ui: SessionUi, argument: str) -> None:
    show_inventory = parse_status(argument)
    view = require_view(ui)
    ready = require_ready(ui)
    usage = view.spend.usage
    cost = view.spend.cost_usd
    context = view.context
    tokens_in = f"{usage.input_tokens:,} in ({usage.cache_read_tokens:,} cached)"
    time_worked = figures.duration(view.timeline.worked(view.now()))
    facts = {
        "Session": f"{ready.session}  {view.title}".strip(),
        "Folder": f"{ready.cwd} on {ready.branch}" if ready.branch else ready.cwd,
        "Model": ready.model or "none",
        "Mode": f"{view.mode}, at approval level {ready.approval}",
        "Sandbox": _SANDBOX_STATES.get(ready.sandbox, ready.sandbox),
        "Work": f"{counted(len(view.timeline.steps), 'step')} in {time_worked}",
        "Tokens": f"{tokens_in}, {usage.output_tokens:,} out",
        "Cost": "unknown" if cost is None else f"${cost:.2f}",
        "Context": f"{context.tokens:,} of {context.window:,} tokens" if context else "empty",
        "Engine": f"process {ready.pid}",
    }
    ui.transcript.add(facts_block("Status", facts))
    everything = show_inventory.everything
    ui.request(
        show_inventory,
        lambda shown: ui.transcript.add(inventory_block(shown, everything=everything)),
    )


def _theme(ui: SessionUi, name: str) -> None:
    if not ui.has_colour:
        raise UserError("NO_COLOR is set. Unset it and start again to use a theme.")
    if name:
        ui.use_theme(load_theme(name.strip(), Home.find(ui.launch.environ).themes))
        ui.send(SaveTheme(theme=name.strip()))
    else:
        _pick_theme(ui)


def _pick_theme(ui: SessionUi) -> None:
    """Each theme is previewed as the cursor reaches it."""
    folder = Home.find(ui.launch.environ).themes
    current = ui.palette.theme
    names = theme_names(folder)
    items = []
    for name in names:
        try:
            theme = load_theme(name, folder)
            remark = theme.about
        except UserError:
            theme = current
            remark = "It has a fault: choose it to see where"
        pick = partial(ui.run_command, f"theme {name}")
        items.append(MenuItem(name, remark, pick, preview=partial(ui.use_theme, theme)))
    chosen = names.index(current.id) if current.id in names else 0
    ui.show_dialog(Picker("Theme", items, chosen=chosen, on_cancel=partial(ui.use_theme, current)))


COMMANDS: Final = {
    "overview": SlashCommand("", "Show the whole run", _overview),
    "search": SlashCommand("[TEXT]", "Search the transcript", _search),
    "history": SlashCommand("", "Search your earlier messages", _history),
    "copy": SlashCommand("", "Copy the selection, or the last reply", _copy),
    "context": SlashCommand("", "Show what fills the context", _context),
    "status": SlashCommand("[all]", "Show the session's facts, and the files used", _status),
    "theme": SlashCommand("[NAME]", "Change the colours", _theme),
}
