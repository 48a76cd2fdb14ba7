"""The slash commands that need no screen. The engine expands the person's own."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Final, NamedTuple, Protocol

from acp import schema

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.spelling import HOW_TO_SEND_ANYWAY, is_meant_as_command, nearest
from pilothouse.core.base.text import one_line
from pilothouse.core.protocol import commands
from pilothouse.core.protocol.amounts import AMOUNT_EXAMPLES, format_amount
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.inventory import InventoryShown, Reload
from pilothouse.core.protocol.retrying import RetryNow
from pilothouse.core.protocol.reviews import ReviewChanges
from pilothouse.core.session.rewind import stored_entries
from pilothouse.tui.commands.parsing import (
    parse_budget,
    parse_implement,
    parse_mcp,
    parse_permissions,
    parse_status,
    parse_undo,
    split_first_word,
)
from pilothouse.tui.editors.markdown import code_block, paragraphs, plain
from pilothouse.tui.state.view import SessionView

_LONGEST_PURPOSE: Final = 100


class SlashSession(Protocol):
    """What a slash command can do with its session."""

    view: SessionView

    @property
    def log(self) -> Path: ...

    @property
    def model(self) -> str | None: ...

    async def request(self, command: commands.Command) -> list[Event]: ...

    async def submit(self, message: commands.Submit) -> None: ...

    async def set_option(self, id: str, value: object) -> None: ...

    async def say(self, markdown: str) -> None: ...


_Run = Callable[[SlashSession, commands.Submit], Awaitable[None]]
"""It is given the message without the command's name."""


class _SlashCommand(NamedTuple):
    """What a command takes, what it is for, and what carries it out."""

    hint: str
    purpose: str
    run: _Run


def available_commands(custom: Mapping[str, tuple[str, str]]) -> list[schema.AvailableCommand]:
    """Returns ours and the person's own, none of which replaces one of ours."""
    rows = {name: (command.hint, command.purpose) for name, command in _COMMANDS.items()}
    rows |= {f"my:{name}" if name in _COMMANDS else name: row for name, row in custom.items()}
    return [
        schema.AvailableCommand.model_validate(
            {
                "name": name,
                "description": one_line(purpose, _LONGEST_PURPOSE),
                "input": {"hint": hint} if hint else None,
            }
        )
        for name, (hint, purpose) in rows.items()
    ]


async def carry_out(session: SlashSession, message: commands.Submit) -> None:
    """Runs the slash command that the message is, or else sends it. Raises `UserError`."""
    word, _ = split_first_word(message.text)
    command = _COMMANDS.get(word[1:].lower()) if word.startswith("/") else None
    arguments = message.text.removeprefix(word).strip()
    if command is None:
        if word.startswith("/"):
            _check_other_command(session, word[1:].lower(), arguments)
        await session.submit(message)
        return
    await command.run(session, message.model_copy(update={"text": arguments}))


def _check_other_command(session: SlashSession, name: str, arguments: str) -> None:
    """Refuses the workbench's commands and slips for ours, since the engine knows neither."""
    ready = session.view.ready
    if ready is None or name in ready.commands or not name.isalpha():
        return
    from pilothouse.core.extensions.skills import TAKEN_NAMES  # Late, for a quick start.

    if name in TAKEN_NAMES:
        raise UserError(
            f"/{name} needs the workbench: pilothouse attach {ready.session}. {HOW_TO_SEND_ANYWAY}"
        )
    meant = nearest(name, [*_COMMANDS, *ready.commands])
    is_slip = meant in _COMMANDS and is_meant_as_command(name, arguments, _COMMANDS)
    if is_slip and not Path("/", name).exists():
        raise UserError(f"There is no command /{name}. Did you mean /{meant}? {HOW_TO_SEND_ANYWAY}")


def _sends(make: Callable[[str], commands.Command]) -> _Run:
    async def run(session: SlashSession, message: commands.Submit) -> None:
        for reply in await session.request(make(message.text)):
            if text := _describe_reply(reply):
                await session.say(text)

    return run


def _describe_reply(reply: Event) -> str:
    match reply.type:
        case "diff_shown":
            files = [f"{plain(one.path)}\n{code_block(one.diff, 'diff')}" for one in reply.changes]
            more = f"And {reply.left_out:,} more files." if reply.left_out else ""
            return paragraphs(*files, more) or "Nothing has changed."
        case "rules_listed":
            rules = [f"{effect} {rule}  ({source})" for effect, rule, source in reply.rules]
            return code_block("\n".join(rules)) if rules else "There are no rules."
        case "servers_shown":
            servers = [f"{name}: {state}" for name, state in reply.servers.items()]
            return plain("\n".join(servers)) or "There are no MCP servers."
        case "inventory_shown":
            return _describe_inventory(reply)
        case "context_shown":
            parts = [f"{name}: {tokens:,}" for name, tokens in reply.parts.items()]
            return plain("\n".join([f"Tokens, in a window of {reply.window:,}:", *parts]))
        case "budget_shown":
            rows = []
            for resource in AMOUNT_EXAMPLES:
                used = format_amount(resource, reply.used.get(resource, 0))
                limit = reply.limits.get(resource)
                of = "(no limit)" if limit is None else f"of {format_amount(resource, limit)}"
                rows.append(f"{resource}: {used} {of}")
            return plain("\n".join(rows))
        case _:
            return ""


def _describe_inventory(shown: InventoryShown) -> str:
    used = [f"{kind.count}: {'; '.join(kind.sources)}" for kind in shown.used]
    unused = [f"{row.subject} ({row.cause}). {row.reason}" for row in shown.unused]
    blocks = []
    for heading, rows in (("Used", used), ("Not used", unused)):
        if rows:
            blocks += [f"**{heading}**", "\n".join(f"- {plain(row)}" for row in rows)]
    return paragraphs(*blocks)


async def _status(session: SlashSession, message: commands.Submit) -> None:
    show_inventory = parse_status(message.text)
    if ready := session.view.ready:
        facts = (
            f"Session: {ready.session}",
            f"Folder: {ready.cwd}",
            f"Model: {session.model or 'none'}",
            f"Mode: {session.view.mode}, at approval level {ready.approval}",
            f"Sandbox: {ready.sandbox}",
        )
        await session.say(plain("\n".join(facts)))
    await _sends(lambda _: show_inventory)(session, message)


async def _plan(session: SlashSession, message: commands.Submit) -> None:
    plan_state = session.view.plan_state
    if (plan_state.draft or plan_state.active) and not message.text:
        await session.request(commands.DecideDraft())
        return
    await session.request(commands.SetMode(mode="plan"))
    if message.text:
        await session.submit(message)
    else:
        await session.say("Now in plan mode. Say what to plan.")


async def _check(session: SlashSession, message: commands.Submit) -> None:
    if message.text:
        await session.request(commands.SetCheck(command=message.text))
    if checks := session.view.ready.checks if session.view.ready else ():
        await session.say(paragraphs("The project's check:", code_block("\n".join(checks), "sh")))
    else:
        await session.say("This project has no check. /check COMMAND sets one.")


async def _model(session: SlashSession, message: commands.Submit) -> None:
    if message.text:
        await session.set_option("model", message.text)
    await session.say(plain(f"The model is {session.model or 'not set'}."))


async def _report(session: SlashSession, _message: commands.Submit) -> None:
    from pilothouse.core.session.report import write_report  # Late, for a quick start.

    await session.say(write_report(stored_entries(session.log) if session.log.exists() else ()))


async def _undo(session: SlashSession, message: commands.Submit) -> None:
    await session.request(parse_undo(message.text, session.view.plan_state))


def _review(what: str) -> commands.Command:
    """Unlike the workbench, it never offers rounds: that question would follow the prompt's end."""
    if what in ("1", "2", "3", "until"):
        return commands.Review.model_validate({"rounds": what})
    return ReviewChanges(scope=what)


def _permissions(text: str) -> commands.Command:
    return parse_permissions(text, "Write it like /permissions allow bash(git push *).")


def _row(hint: str, purpose: str, make: Callable[[str], commands.Command]) -> _SlashCommand:
    return _SlashCommand(hint, purpose, _sends(make))


_COMMANDS: Final = {
    "plan": _SlashCommand("[REQUEST]", "Plan something, or decide on the waiting draft", _plan),
    "implement": _row("[FILE]", "Go on with the plan, or start from a plan file", parse_implement),
    "replan": _row("[COMMENT]", "Have the plan revised", lambda text: commands.Replan(text=text)),
    "confirm": _row(
        "ID",
        "Vouch for a check that has no command",
        lambda id: commands.Vouch(id=id, verdict="confirmed"),
    ),
    "waive": _row(
        "ID", "Do without a task or a check", lambda id: commands.Vouch(id=id, verdict="waived")
    ),
    "stop": _row("", "Stop work on the plan", lambda _: commands.ClosePlan(outcome="stopped")),
    "discard": _row(
        "", "Drop the draft, or else the plan", lambda _: commands.ClosePlan(outcome="discarded")
    ),
    "check": _SlashCommand("[COMMAND|auto|off]", "Show or set the project's check", _check),
    "verify": _row("", "Run the checks again, for a new verdict", lambda _: commands.Verify()),
    "review": _row("[SCOPE|ROUNDS]", "Have a fresh reviewer read the changes", _review),
    "report": _SlashCommand("", "Show what was done and proved", _report),
    "diff": _row(
        "[session|turn|TASK]",
        "Show what the agent has changed",
        lambda scope: commands.ShowDiff(scope=scope or "session"),
    ),
    "undo": _SlashCommand("[TASK|PATH]", "Put back the last turn, a task or a file", _undo),
    "redo": _row("", "Reverse the last undo", lambda _: commands.Redo()),
    "compact": _row(
        "[FOCUS]", "Summarise the conversation", lambda focus: commands.Compact(focus=focus)
    ),
    "context": _row("", "Show what fills the model's window", lambda _: commands.ShowContext()),
    "model": _SlashCommand("[PROVIDER/MODEL]", "Show or switch the model", _model),
    "reload": _row("", "Read your skills, commands and other files again", lambda _: Reload()),
    "retry": _row("", "Try the provider again now", lambda _: RetryNow()),
    "permissions": _row("[allow|ask|deny|remove RULE]", "List or edit the rules", _permissions),
    "budget": _row("[LIMIT AMOUNT]", "Show or set the budget", parse_budget),
    "mcp": _row("[restart|login|logout NAME]", "Show the MCP servers", parse_mcp),
    "status": _SlashCommand("[all]", "Show the session's facts, and the files used", _status),
}
