"""The kinds of sub-agent: built in, the user's and the project's."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.base.text import one_line
from pilothouse.core.extensions.discovery import Discovery
from pilothouse.core.protocol.amounts import EXAMPLES, parse_amount
from pilothouse.core.protocol.budgets import Amounts
from pilothouse.core.providers.endpoint import THINKING_LEVELS
from pilothouse.core.settings.front_matter import listed, read_front_matter

_OTHER_NAMES: Final = {
    "multiedit": "edit",
    "ls": "glob",
    "webfetch": "web_fetch",
    "websearch": "web_search",
    "task": "agent",
    "bashoutput": "job",
    "askuserquestion": "ask_user",
}
_THE_MAIN_AGENT_S: Final = ("plan_write", "task_update", "switch_mode")


@dataclass(frozen=True)
class AgentDefinition:
    name: str
    description: str
    role: str
    tools: tuple[str, ...] = ("*",)
    without: tuple[str, ...] = ()
    model: str | None = None
    fallbacks: tuple[str, ...] = ()
    thinking: str | None = None
    limits: Amounts | None = None
    forked: bool = False

    def has(self, *names: str) -> bool:
        """`names` are those of one tool."""

        def among(patterns: tuple[str, ...]) -> bool:
            return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)

        return among(self.tools) and not among((*self.without, *_THE_MAIN_AGENT_S))

    @property
    def writes(self) -> bool:
        return self.has("write") or self.has("edit")

    @property
    def must_write(self) -> bool:
        """One that merely inherits every tool may well be meant to read."""
        return self.writes and self.tools != ("*",)


class AgentDefinitions:
    def __init__(self, discovery: Discovery) -> None:
        self._discovery = discovery

    @cached_property
    def all(self) -> dict[str, AgentDefinition]:
        """A later place wins."""
        found = self._discovery.load_all("agents", lambda path, _: _read(path))
        return {definition.name.lower(): definition for definition in found}

    def named(self, name: str) -> AgentDefinition:
        if definition := self.all.get(name.strip().lower()):
            return definition
        near = f" {suggestion(name, self.all, '')}".rstrip()
        raise UserError(
            f"There is no agent {name!r}.{near} There are: {', '.join(self.all)}. "
            f"Others would be in {', '.join(map(str, self._discovery.folders('agents')))}."
        )


def _read(path: Path) -> AgentDefinition:
    fields, body = read_front_matter(path)
    if "max_steps" not in fields and "maxturns" in fields:
        fields["max_steps"] = fields["maxturns"]
    limits: Amounts = {}
    for resource in EXAMPLES:
        try:
            if given := fields.get(f"max_{resource}"):
                limits[resource] = parse_amount(resource, str(given))
        except ValueError as error:
            raise UserError(f"{path}: max_{resource}: {error}.") from None
    for name, allowed in (("thinking", THINKING_LEVELS), ("context", ("fresh", "fork", "forked"))):
        if fields.get(name) and fields[name] not in allowed:
            raise UserError(
                f"{path}: {name} cannot be {fields[name]!r}. Use one of: {', '.join(allowed)}."
            )
    return AgentDefinition(
        name=one_line(str(fields.get("name") or path.stem), 60),
        description=one_line(str(fields.get("description", "")), 200),
        role=body,
        tools=_tools(fields.get("tools")) if fields.get("tools", "") != "" else ("*",),
        without=_tools(fields.get("disallowedtools")),
        # Another program's alias, such as `sonnet`, names no provider of ours.
        model=str(fields["model"]) if "/" in str(fields.get("model")) else None,
        fallbacks=tuple(listed(fields.get("fallback_models") or fields.get("fallback_model"))),
        thinking=fields.get("thinking") or None,
        limits=limits,
        forked=str(fields.get("context")).startswith("fork"),
    )


def _tools(given: object) -> tuple[str, ...]:
    names = (name.partition("(")[0] for name in listed(given))
    return tuple(
        n if n.startswith("mcp__") else _OTHER_NAMES.get(n.lower(), n.lower()) for n in names
    )
