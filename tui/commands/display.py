"""The slash commands that show things, and change how they look."""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import counted, one_line
from pilothouse.core.protocol.commands import SaveTheme, ShowContext
from pilothouse.core.settings.home import Home
from pilothouse.themes.loader import load_theme, theme_names
from pilothouse.tui.commands.base import SlashCommand, facts_of
from pilothouse.tui.dialogs.picker import Item, Picker
from pilothouse.tui.render import figures
from pilothouse.tui.render.listings import context_block, facts_block

if TYPE_CHECKING:
    from pilothouse.tui.app import Workbench

_SANDBOX: Final = {"testing": "not tested yet", "missing": "not available"}


def _theme(app: "Workbench", name: str) -> None:
    own, before = Home.find(app.launch.environ).themes, app.palette.theme
    if app.no_color:
        raise UserError("NO_COLOR is set. Unset it and start again to use a theme.")
    if name:
        app.use_theme(load_theme(name.strip(), own))
        app.send(SaveTheme(theme=name.strip()))
        return
    items = []
    for id in (names := theme_names(own)):
        theme, about = before, "It has a fault: choose it to see where"
        with suppress(UserError):
            about = (theme := load_theme(id, own)).about
        pick = partial(app.run_command, f"theme {id}")
        items.append(Item(id, about, pick, partial(app.use_theme, theme)))
    at = names.index(before.id) if before.id in names else 0
    app.push_screen(Picker("Theme", items, at=at, on_cancel=partial(app.use_theme, before)))


def _copy(app: "Workbench", _: str) -> None:
    selected = (pane.selected_text() for pane in app.deck.panes.values())
    if not (text := next(filter(None, selected), facts_of(app)[0].last_reply)):
        raise UserError("There is nothing to copy yet. Select some text, or wait for a reply.")
    app.copy(text)


def _history(app: "Workbench", _: str) -> None:
    if not (messages := app.prompt.sent.messages):
        raise UserError("Nothing has been sent from this folder yet. Send a message first.")
    items = [Item(one_line(text), "", partial(app.prompt.restore, text)) for text in messages[::-1]]
    app.push_screen(Picker("Earlier messages", items))


def _context(app: "Workbench", _: str) -> None:
    if app.link:
        app.link.ask(ShowContext(), lambda shown: app.transcript.add(context_block(shown)))


def _status(app: "Workbench", _: str) -> None:
    view, ready = facts_of(app)
    usage, cost, context = view.spend.usage, view.spend.cost_usd, view.context
    tokens = f"{usage.input_tokens:,} in ({usage.cache_read_tokens:,} cached)"
    worked = figures.duration(view.timeline.worked(view.now()))
    facts = {
        "Session": f"{ready.session}  {view.title}".strip(),
        "Folder": ready.cwd + (f" on {ready.branch}" if ready.branch else ""),
        "Model": ready.model or "none",
        "Mode": f"{view.mode}, at approval level {ready.approval}",
        "Sandbox": _SANDBOX.get(ready.sandbox, ready.sandbox),
        "Work": f"{counted(len(view.timeline.steps), 'step')} in {worked}",
        "Tokens": f"{tokens}, {usage.output_tokens:,} out",
        "Cost": "unknown" if cost is None else f"${cost:.2f}",
        "Context": f"{context.tokens:,} of {context.window:,} tokens" if context else "empty",
        "Engine": f"process {ready.pid}",
    }
    app.transcript.add(facts_block("Status", facts))


COMMANDS: Final = {
    "overview": SlashCommand("", "Show the whole run", lambda app, _: app.main.toggle_overview()),
    "search": SlashCommand(
        "[TEXT]", "Search the transcript", lambda app, text: app.deck.begin_search(text)
    ),
    "history": SlashCommand("", "Search your earlier messages", _history),
    "copy": SlashCommand("", "Copy the selection, or the last reply", _copy),
    "context": SlashCommand("", "Show what fills the context", _context),
    "status": SlashCommand("", "Show the session's facts and spend", _status),
    "theme": SlashCommand("[NAME]", "Change the colours", _theme),
}
