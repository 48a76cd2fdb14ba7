"""Turns the words after a slash command into the engine's command, for the workbench and editors.

Words that will not do raise `UserError`, which says how to write the command.
"""

from pilothouse.core.base.errors import UserError
from pilothouse.core.plans.state import PlanState
from pilothouse.core.protocol.amounts import AMOUNT_EXAMPLES
from pilothouse.core.protocol.commands import EditRules, Implement, SetBudget, ShowServers, Undo
from pilothouse.core.protocol.inventory import ShowInventory
from pilothouse.core.protocol.servers import SignInToServer, SignOutOfServer


def split_first_word(text: str) -> tuple[str, str]:
    """Returns the first word and the rest, either of which may be empty."""
    first_word, *rest = text.split(maxsplit=1) or [""]
    return first_word, "".join(rest)


def parse_budget(text: str) -> SetBudget:
    words = text.lower().replace("-", "_").replace("=", " ").split()
    try:
        limits = dict(zip(words[::2], words[1::2], strict=True))
        return SetBudget.model_validate({"limits": limits})
    except ValueError:
        raise UserError(
            "Write it like /budget cost 5 time 2h, or steps off. "
            f"There are: {', '.join(AMOUNT_EXAMPLES)}."
        ) from None


def parse_implement(text: str) -> Implement:
    return Implement(file=_unmention(text))


def parse_mcp(text: str) -> ShowServers | SignInToServer | SignOutOfServer:
    verb, server = split_first_word(text.strip())
    if verb == "login" and server:
        return SignInToServer(server=server)
    if verb == "logout" and server:
        return SignOutOfServer(server=server)
    if (verb == "restart" and server) or (verb in ("", "list") and not server):
        return ShowServers(restart=server)
    raise UserError("Use /mcp, or /mcp restart, login or logout with a server's name.")


def parse_permissions(text: str, usage: str) -> EditRules:
    """`usage` is the error, since only the workbench also has `/permissions level`."""
    action, rule = split_first_word(text.strip())
    try:
        return EditRules.model_validate({"action": action or "list", "rule": rule.strip(" '\"")})
    except ValueError:
        raise UserError(usage) from None


def parse_status(text: str) -> ShowInventory:
    word = text.strip()
    if word not in ("", "all"):
        raise UserError("Use /status, or /status all to name all that is used.")
    return ShowInventory(everything=word == "all")


def parse_undo(text: str, plan_state: PlanState) -> Undo:
    """A name that is no task's is a path."""
    name = _unmention(text)
    if not name:
        return Undo()
    if plan_state.id_for(name) in plan_state.tasks:
        return Undo(task=name)
    return Undo(paths=(name,))


def _unmention(text: str) -> str:
    """Returns a name without the `@` and the quotes that completion puts around it."""
    return text.strip().removeprefix("@").strip("'\"")
