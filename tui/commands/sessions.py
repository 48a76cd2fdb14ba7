"""The slash commands that name, copy, leave and change sessions."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.commands import Rename
from pilothouse.core.session.forking import fork
from pilothouse.core.session.listing import list_sessions
from pilothouse.core.session.rewind import stored_entries
from pilothouse.core.session.store import LOG_NAME, folder_of, named_log
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.commands.base import SlashCommand, facts_of, save_new
from pilothouse.tui.dialogs.picker import Item, Picker

if TYPE_CHECKING:
    from pilothouse.tui.app import Workbench


def _sessions(app: "Workbench") -> Path:
    return Home.find(app.launch.environ).sessions


def _log(app: "Workbench", verb: str) -> Path:
    if not (log := _sessions(app) / facts_of(app)[1].session / LOG_NAME).exists():
        raise UserError(f"There is nothing to {verb} yet. Send a message first.")
    return log


def _switch(app: "Workbench", launch: Launch, notice: str = "") -> None:
    view, ready = facts_of(app)
    if view.working and app.link and app.link.connection.outlives_us:
        notice = f"Session {ready.session} goes on in the background; /resume returns to it."
    app.open(launch, notice)


def _new(app: "Workbench", _: str) -> None:
    view, ready = facts_of(app)
    launch = app.launch.continued(ready)
    if view.model and "model" not in launch.options:
        model = view.model.model_dump(include={"model", "base_url"}, exclude_none=True)
        launch = replace(launch, options={**launch.options, **model})
    _switch(app, launch)


def _resume(app: "Workbench", id: str) -> None:
    ready = facts_of(app)[1]
    if id:
        log = named_log(_sessions(app), id.strip())
        if log.parent.name != ready.session:
            folder, session = folder_of(log), log.parent.name
            options = {k: v for k, v in ready.options.items() if k not in ("model", "base_url")}
            trust = ready.trust and str(folder) == ready.cwd
            _switch(app, Launch(folder, app.launch.environ, options, session, trust=trust))
        return
    others = [one for one in list_sessions(_sessions(app)) if one.id != ready.session]
    if not others:
        raise UserError("There is no other session yet. /new starts one.")
    items = []
    for one in sorted(others, key=lambda one: one.cwd != ready.cwd):
        when = time.strftime("%b %d %H:%M", time.localtime(one.updated))
        remark = f"{when}  {one.status:<11}  {Path(one.cwd).name}"
        items.append(
            Item(one.title or one.id, remark, partial(app.run_command, f"resume {one.id}"))
        )
    app.push_screen(Picker("Resume a session", items))


def _fork(app: "Workbench", _: str) -> None:
    view, ready = facts_of(app)
    if view.working:
        raise UserError("A turn is running. Wait for its end, or press Esc first.")
    launch = replace(app.launch.continued(ready), resume=fork(_log(app, "fork")))
    _switch(app, launch, f"This is a fork of {ready.session}. Both work on the same files.")


def _export(app: "Workbench", name: str) -> None:
    from pilothouse.core.session.export import as_html, as_markdown

    log = _log(app, "export")
    if name in ("", "md", "html"):
        name = f"pilothouse-{log.parent.name}.{name or 'md'}"
    write = as_html if name.lower().strip("'\" ").endswith((".html", ".htm")) else as_markdown
    save_new(app, name, write(stored_entries(log)))


def _detach(app: "Workbench", _: str) -> None:
    if not (app.link and app.link.connection.outlives_us):
        raise UserError("This session cannot outlive the screen. /quit ends it.")
    app.exit()


COMMANDS: Final = {
    "new": SlashCommand("", "Start a new session", _new),
    "resume": SlashCommand("[ID]", "Go to another session", _resume),
    "fork": SlashCommand("", "Go on in a copy of this session", _fork),
    "rename": SlashCommand(
        "NAME", "Name this session", lambda app, name: app.send(Rename(title=name))
    ),
    "export": SlashCommand("[FILE|html]", "Save the transcript as Markdown or HTML", _export),
    "detach": SlashCommand("", "Leave, and let the run go on", _detach),
    "quit": SlashCommand(
        "", "Leave; the session is kept", lambda app, _: app.link.leave() if app.link else None
    ),
}
