"""Tries each thing that a session depends on, and says how to fix what fails."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Iterator
from typing import Final, Literal, NamedTuple

from pilothouse.core.base.atomic import make_private
from pilothouse.core.base.errors import SandboxError, UserError
from pilothouse.core.base.text import one_line
from pilothouse.core.checks.project_check import ProjectCheck
from pilothouse.core.engine.dispatcher import Dispatcher
from pilothouse.core.engine.engine import Engine
from pilothouse.core.engine.inventory_report import report
from pilothouse.core.engine.keep_awake import wants_to_keep_awake
from pilothouse.core.engine.model_choice import NO_MODEL
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.small_window import advice, is_too_small, prepare_window
from pilothouse.core.loop.spending import has_price
from pilothouse.core.mcp.server import ManagedServer
from pilothouse.core.messages.types import Model
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.trial import TEST_REQUEST
from pilothouse.core.safety.layout import Confinement
from pilothouse.core.session.turn_over import TurnOver
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.key_store import KeyStore
from pilothouse.core.settings.launch import Launch
from pilothouse.core.system.sleep_inhibitor import inhibitors, is_allowed
from pilothouse.core.workspace.views import ViewMethod, best_method
from pilothouse.core.workspace.workspace import Workspace

Level = Literal["ok", "remark", "warning", "fault"]

MODEL_TIMEOUT: Final = 60.0
_PROGRAMS: Final = {
    "git": "Undo and worktrees need it. Install git.",
    "rg": "Searches are slower without it. Install ripgrep.",
    "bash": "Commands run in sh. Install bash.",
}
_VIEW_METHODS: Final[dict[ViewMethod, str]] = {
    "overlay": "Other versions of the tree run in an overlay.",
    "bind": (
        "Other versions of the tree run in a copy at the same path. An overlay is quicker, and "
        "needs bubblewrap 0.11, Linux 5.11 and a tree of your own with no mounts in it."
    ),
    "copy": "Other versions of the tree run in a copy at another path.",
}


class Diagnosis(NamedTuple):
    """One line of the report."""

    level: Level
    subject: str
    text: str


async def examine(launch: Launch, *, everything: bool = False) -> AsyncIterator[Diagnosis]:
    """With `everything`, each thing that is used is named instead of counted."""
    home = Home.find(launch.environ)
    yield _storage(home)
    try:
        engine = Engine(launch)
    except UserError as error:
        yield Diagnosis("fault", "settings", f"{error} The other checks wait for that.")
        return
    try:
        remark = "" if home.settings.exists() else " (none yet)"
        yield Diagnosis("ok", "settings", f"{home.settings}{remark}")
        reasons = {item.reason for item in engine.journal.inventory if item.cause == "broken"}
        for entry in engine.journal.take_opening_entries():
            if entry.type != "notice" or entry.level == "info":
                continue
            if not any(reason in one_line(entry.text) for reason in reasons):
                yield Diagnosis("warning", "files", entry.text)
        async for diagnosis in _examine_session(launch, engine.dispatcher):
            yield diagnosis
        for diagnosis in _inventory(engine.dispatcher, everything=everything):
            yield diagnosis
    finally:
        await engine.close()


async def _examine_session(launch: Launch, dispatcher: Dispatcher) -> AsyncIterator[Diagnosis]:
    runtime = dispatcher.runtime
    for program, fix in _PROGRAMS.items():
        if path := runtime.workspace.shell.which(program):
            yield Diagnosis("ok", program, path)
        else:
            yield Diagnosis("warning", program, f"It is missing. {fix}")
    yield await _sandbox(runtime.workspace)
    yield await _views(runtime.workspace)
    yield _project_check(runtime.shared.project_check)
    yield _stored_keys(launch)
    yield await _keeping_awake(launch, runtime)
    for notice in dispatcher.ready().address_notices:
        yield Diagnosis("ok", "address", notice)
    if runtime.router.main is None:
        yield Diagnosis("fault", "model", dispatcher.ready().model_problem or NO_MODEL)
    for model in runtime.router.all_models:
        yield await _model(model, runtime)
    await dispatcher.servers.wait_once()
    for server in dispatcher.servers.all.values():
        yield _server(server)


def _inventory(dispatcher: Dispatcher, *, everything: bool) -> Iterator[Diagnosis]:
    shown = report(dispatcher.runtime, dispatcher.servers, everything=everything)
    for kind in shown.used:
        separator = "\n" if everything else ", "
        start = "\n" if everything else " "
        yield Diagnosis("ok", "used", f"{kind.count}:{start}{separator.join(kind.sources)}")
    for row in shown.unused:
        level: Level = "warning" if row.cause in ("broken", "untrusted") else "remark"
        yield Diagnosis(level, "not used", f"{row.subject} ({row.cause})\n{row.reason}")
    if not everything:
        yield Diagnosis("remark", "", "pilothouse doctor --all gives the full list.")


def _stored_keys(launch: Launch) -> Diagnosis:
    store = KeyStore(launch.environ)
    if problem := store.problem():
        return Diagnosis("warning", "keys", problem)
    places = []
    for record in store.records():
        host = f" at {record.host}" if record.host else ""
        places.append(f"{record.provider}{host}, in {store.place_of(record)}")
    text = "; ".join(places) or "None is stored. To store one: pilothouse login PROVIDER"
    return Diagnosis("ok", "keys", text)


async def _keeping_awake(launch: Launch, runtime: Runtime) -> Diagnosis:
    """Never a warning, since a server or a container does not sleep."""
    if not wants_to_keep_awake(runtime.settings, launch.environ):
        return Diagnosis("ok", "awake", "Keeping the machine awake is switched off.")
    commands = inhibitors(launch.environ, runtime.workspace.files.root)
    for command in commands:
        if await is_allowed(command, launch.environ):
            text = f"`{' '.join(command[:2])}` keeps the machine awake during a turn."
            return Diagnosis("ok", "awake", text)
    reason = "There is no caffeinate or systemd-inhibit"
    if commands:
        reason = f"The system refuses {commands[0][0]}"
    return Diagnosis("ok", "awake", f"{reason}, so the machine may sleep during a turn.")


def _project_check(check: ProjectCheck) -> Diagnosis:
    if commands := ", ".join(f"`{one_line(command)}`" for command in check.commands):
        when = "at the end of plans" if check.plans_only else "after each change"
        return Diagnosis("ok", "check", f"{commands}, {when}.")
    if check.wants_one_but_has_none:
        text = "It is auto, but this project's files name none. Set check to a command."
        return Diagnosis("warning", "check", text)
    if check.is_decided:
        return Diagnosis("ok", "check", "It is off.")
    text = "None is chosen yet."
    if offers := check.offers():
        text += f" --check auto would run `{one_line(offers[0].command)}` ({offers[0].source})."
    return Diagnosis("ok", "check", text)


def _server(server: ManagedServer) -> Diagnosis:
    subject = f"mcp {server.name}"
    text = f"{server.describe()}."
    if server.state in ("ready", "off"):
        return Diagnosis("ok", subject, text)
    if server.state == "signed_out":
        return Diagnosis("warning", subject, text)
    return Diagnosis("fault", subject, f"{text} Try its command or address by hand.")


async def _sandbox(workspace: Workspace) -> Diagnosis:
    sandbox = workspace.sandbox
    if await sandbox.ready():
        return await _command_in_sandbox(workspace)
    if not sandbox.problem:
        return Diagnosis("warning", "sandbox", "It is switched off. Set sandbox = true.")
    text = f"There is none: {sandbox.problem}. {sandbox.cure()}".rstrip()
    return Diagnosis("warning", "sandbox", text)


async def _command_in_sandbox(workspace: Workspace) -> Diagnosis:
    """The self-test uses a scratch folder. This uses the mounts that real commands get."""
    try:
        await workspace.run("true", Confinement(writes=True), lambda _: None, MODEL_TIMEOUT)
    except SandboxError as error:
        return Diagnosis("fault", "sandbox", str(error))
    return Diagnosis("ok", "sandbox", "It passed its self-test, and runs commands in this folder.")


async def _views(workspace: Workspace) -> Diagnosis:
    if not await workspace.sandbox.ready():
        caveat = "With no sandbox, a test that passes there may have used the real tree."
        return Diagnosis("warning", "views", f"{_VIEW_METHODS['copy']} {caveat}")
    method = await best_method(workspace, Confinement(writes=True))
    return Diagnosis("ok", "views", _VIEW_METHODS[method])


def _storage(home: Home) -> Diagnosis:
    try:
        make_private(home.data)
        with tempfile.TemporaryFile(dir=home.data, buffering=0) as file:
            file.write(b"x")
    except OSError as error:
        fix = "Free some space, or set PILOTHOUSE_HOME to a folder that you can write to."
        return Diagnosis("fault", "storage", f"{home.data}: {error.strerror}. {fix}")
    return Diagnosis("ok", "storage", str(home.data))


async def _model(model: Model, runtime: Runtime) -> Diagnosis:
    """A real request, since a server may list models that the key cannot use."""
    window = runtime.window
    try:
        async with asyncio.timeout(MODEL_TIMEOUT):
            await model.stream(TEST_REQUEST, lambda *_: None)
            await prepare_window(runtime, model)
    except TimeoutError:
        return Diagnosis("fault", "model", f"{model.name} gave no answer. Check its server.")
    except (ProviderError, UserError, TurnOver) as error:
        return Diagnosis("fault", "model", f"{model.name}: {error}")
    if not window.is_known(model):
        fix = "Its window is unknown: set context_window."
        return Diagnosis("warning", "model", f"{model.name} answers. {fix}")
    if is_too_small(runtime, window.size):
        fix = f"Its window of {window.size:,} is too small. {advice(runtime, model)}"
        return Diagnosis("warning", "model", f"{model.name} answers. {fix}")
    price = "known" if has_price(model) else "unknown"
    return Diagnosis("ok", "model", f"{model.name} answers. Window {window.size:,}, price {price}.")
