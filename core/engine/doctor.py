"""Tries each thing that a session depends on, and says how to fix what fails."""

import asyncio
import sys
import tempfile
from collections.abc import AsyncIterator, Sized
from typing import Final, Literal, NamedTuple

from pilothouse.core.base.atomic import make_private
from pilothouse.core.base.errors import SandboxError, UserError
from pilothouse.core.base.text import counted
from pilothouse.core.engine.dispatcher import Dispatcher
from pilothouse.core.engine.engine import Engine
from pilothouse.core.engine.model_choice import NO_MODEL
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.spending import has_price
from pilothouse.core.loop.window import measure_window
from pilothouse.core.mcp.servers import describe_server
from pilothouse.core.messages.types import Model, Request, User
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.safety.layout import Confinement
from pilothouse.core.session.turn_over import TurnOver
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.workspace.workspace import Workspace

MODEL_TIMEOUT: Final = 60.0
_PROGRAMS: Final = {
    "git": "Undo and worktrees need it. Install git.",
    "rg": "Searches are slower without it. Install ripgrep.",
    "bash": "Commands run in sh. Install bash.",
}


class Diagnosis(NamedTuple):
    level: Literal["ok", "warning", "fault"]
    subject: str
    text: str


async def examine(launch: Launch) -> AsyncIterator[Diagnosis]:
    yield _storage(home := Home.find(launch.environ))
    try:
        engine = Engine(launch)
    except UserError as error:
        yield Diagnosis("fault", "settings", f"{error} The other checks wait for that.")
        return
    try:
        yield Diagnosis(
            "ok", "settings", str(home.settings) + " (none yet)" * (not home.settings.exists())
        )
        for notice in engine.journal.take_opening():
            if notice.type == "notice" and notice.level != "info":
                yield Diagnosis("warning", "files", notice.text)
        async for finding in _session(engine.dispatcher):
            yield finding
    finally:
        await engine.close()


async def _session(dispatcher: Dispatcher) -> AsyncIterator[Diagnosis]:
    runtime, sandbox = dispatcher.runtime, dispatcher.runtime.workspace.sandbox
    found: dict[str, Sized] = {
        "instruction file": runtime.instructions.files,
        "skill": runtime.recipes.skills,
        "slash command": runtime.recipes.commands,
        "agent": runtime.subagents.pool.definitions.all,
        "hook": runtime.settings.hooks,
    }
    yield Diagnosis(
        "ok", "files", ", ".join(counted(len(some), kind) for kind, some in found.items())
    )
    for program, fix in _PROGRAMS.items():
        path = runtime.workspace.shell.which(program)
        yield Diagnosis("ok" if path else "warning", program, path or f"It is missing. {fix}")
    if await sandbox.ready():
        yield await _command_in_sandbox(runtime.workspace)
    else:
        fix = "Install bubblewrap, and allow unprivileged user namespaces." * (
            sys.platform == "linux"
        )
        off = "It is switched off. Set sandbox = true."
        yield Diagnosis(
            "warning",
            "sandbox",
            f"There is none: {sandbox.problem}. {fix}" if sandbox.problem else off,
        )
    router = runtime.router
    if router.main is None:
        yield Diagnosis("fault", "model", dispatcher.ready().model_problem or NO_MODEL)
    for model in router.every:
        yield await _model(runtime, model)
    await dispatcher.servers.wait_once()
    for name, server in dispatcher.servers.all.items():
        level: Literal["ok", "warning", "fault"] = (
            "ok" if server.state in ("ready", "off") else "fault"
        )
        fix = " Try its command or address by hand." * (level == "fault")
        yield Diagnosis(level, f"mcp {name}", f"{describe_server(server)}.{fix}")


async def _command_in_sandbox(workspace: Workspace) -> Diagnosis:
    """The self-test uses a scratch folder. This uses the mounts that real commands get."""
    try:
        await workspace.run("true", Confinement(writes=True), lambda _: None, MODEL_TIMEOUT)
    except SandboxError as error:
        return Diagnosis("fault", "sandbox", str(error))
    return Diagnosis("ok", "sandbox", "It passed its self-test, and runs commands in this folder.")


def _storage(home: Home) -> Diagnosis:
    try:
        make_private(home.data)
        with tempfile.TemporaryFile(dir=home.data, buffering=0) as file:
            file.write(b"x")
    except OSError as error:
        fix = "Free some space, or set PILOTHOUSE_HOME to a folder that you can write to."
        return Diagnosis("fault", "storage", f"{home.data}: {error.strerror}. {fix}")
    return Diagnosis("ok", "storage", str(home.data))


async def _model(runtime: Runtime, model: Model) -> Diagnosis:
    """A real request, since a server may list models that the key cannot use."""
    try:
        async with asyncio.timeout(MODEL_TIMEOUT):
            request = Request("This is a test.", [User("Reply with OK.")], reply_room=256)
            await model.stream(request, lambda *_: None)
            await measure_window(runtime, model)
    except TimeoutError:
        return Diagnosis("fault", "model", f"{model.name} gave no answer. Check its server.")
    except (ProviderError, UserError, TurnOver) as error:
        return Diagnosis("fault", "model", f"{model.name}: {error}")
    if not (window := runtime.router.windows[model.name]):
        fix = "Its window is unknown: set context_window."
        return Diagnosis("warning", "model", f"{model.name} answers. {fix}")
    price = "known" if has_price(model) else "unknown"
    return Diagnosis("ok", "model", f"{model.name} answers. Window {window:,}, price {price}.")
