"""The definitions of sub-agents: the built-in ones, the user's and the project's."""

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, Self

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.base.text import one_line
from pilothouse.core.extensions.discovery import TOOLS_FIELD, Discovery, find_named
from pilothouse.core.protocol.amounts import AMOUNT_EXAMPLES, parse_amount
from pilothouse.core.protocol.budgets import Amounts
from pilothouse.core.protocol.tool_traits import (
    BUILT_IN_TRAITS,
    MCP_PREFIX,
    canonical_tool_name,
    traits_of,
)
from pilothouse.core.providers.endpoint import THINKING_LEVELS
from pilothouse.core.settings.front_matter import as_list, read_front_matter

if TYPE_CHECKING:
    from pilothouse.core.settings.plugins.plugin import Plugin

_LONGEST_DESCRIPTION: Final = 10_000
_EVERY_TOOL: Final = ("*",)
_CHOICES: Final = {"thinking": THINKING_LEVELS, "context": ("fresh", "fork", "forked")}


@dataclass(frozen=True)
class AgentDefinition:
    """A kind of sub-agent: its prompt, its tools, its model and its budget."""

    name: str
    description: str
    role: str
    """Its part of the system prompt."""
    tools: tuple[str, ...] = _EVERY_TOOL
    disallowed_tools: tuple[str, ...] = ()
    model: str | None = None
    fallbacks: tuple[str, ...] = ()
    thinking: str | None = None
    limits: Amounts | None = None
    forked: bool = False
    """It starts with its parent's conversation."""
    rank: int = 0
    """Its place in a list that may be cut. See `Discovery.rank`."""
    plugin: "Plugin | None" = None

    def in_plugin(self, plugin: "Plugin") -> Self:
        name = plugin.name_for(self.name)
        return replace(self, name=name, role=plugin.expand(self.role), plugin=plugin)

    def allows(self, *names: str) -> bool:
        """Whether it may use a tool. `names` are all those of that one tool."""

        def is_among(patterns: tuple[str, ...]) -> bool:
            return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)

        if any(traits_of(name).main_agent_only for name in names):
            return False
        return is_among(self.tools) and not is_among(self.disallowed_tools)

    @cached_property
    def writes(self) -> bool:
        writing_tools = (name for name, traits in BUILT_IN_TRAITS.items() if traits.writes_file)
        return any(map(self.allows, writing_tools))

    @property
    def must_write(self) -> bool:
        """One that merely inherits every tool may well be meant only to read."""
        return self.writes and self.tools != _EVERY_TOOL


class AgentDefinitions:
    """A session's definitions, which are read when first needed."""

    def __init__(self, discovery: Discovery) -> None:
        self._discovery = discovery

    @cached_property
    def all(self) -> dict[str, AgentDefinition]:
        """By name, in lower case. Of two with one name, the last one found wins."""
        found = self._discovery.load_all("agents", self._read)
        return {definition.name.lower(): definition for definition in found}

    def find(self, name: str) -> AgentDefinition | None:
        return find_named(self.all, name.strip().lower())

    def named(self, name: str) -> AgentDefinition:
        """Raises `UserError` if there is none."""
        if definition := self.find(name):
            return definition
        folders = ", ".join(map(str, self._discovery.folders("agents")))
        sentences = [
            f"There is no agent {name!r}.",
            suggestion(name, self.all, ""),
            f"There are: {one_line(', '.join(self.all))}.",
            f"Others would be in {folders}.",
        ]
        raise UserError(" ".join(filter(None, sentences)))

    def _read(self, path: Path, _folder: Path) -> AgentDefinition:
        definition = replace(_read_definition(path), rank=self._discovery.rank(path))
        self._note_unknown_tools(definition, path)
        return definition

    def _note_unknown_tools(self, definition: AgentDefinition, path: Path) -> None:
        unknown = [name for name in definition.tools if not _is_known_tool(name)]
        if not unknown:
            return
        has_none = len(unknown) == len(definition.tools)
        if has_none:
            outcome = "So it has no tools. Name some, such as read, grep and bash."
        else:
            outcome = "It works with its other tools."
        self._discovery.guard.journal.inventory.not_used(
            TOOLS_FIELD,
            definition.name,
            path,
            "broken" if has_none else "unsupported",
            f"Pilothouse has no tool called {one_line(', '.join(unknown), 200)}. {outcome}",
        )


def _read_definition(path: Path) -> AgentDefinition:
    fields, body = read_front_matter(path)
    limits = _read_limits(path, fields)
    for name, choices in _CHOICES.items():
        if fields.get(name) and fields[name] not in choices:
            raise UserError(
                f"{path}: {name} cannot be {fields[name]!r}. Use one of: {', '.join(choices)}."
            )
    names_its_tools = fields.get("tools", "") != ""
    model = str(fields.get("model"))
    return AgentDefinition(
        name=one_line(str(fields.get("name") or path.stem.removesuffix(".agent")), 60),
        description=one_line(str(fields.get("description", "")), _LONGEST_DESCRIPTION),
        role=body,
        tools=_tool_names(fields["tools"], path) if names_its_tools else _EVERY_TOOL,
        disallowed_tools=_tool_names(fields.get("disallowedtools"), path),
        # Another program's alias, such as `sonnet`, names no provider of ours.
        model=model if "/" in model else None,
        fallbacks=tuple(as_list(fields.get("fallback_models") or fields.get("fallback_model"))),
        thinking=fields.get("thinking") or None,
        limits=limits,
        forked=str(fields.get("context")).startswith("fork"),
    )


def _read_limits(path: Path, fields: dict[str, Any]) -> Amounts:
    fields = {"max_steps": fields.get("maxturns")} | fields  # Claude Code's name for it.
    limits: Amounts = {}
    for resource in AMOUNT_EXAMPLES:
        if written := fields.get(f"max_{resource}"):
            try:
                limits[resource] = parse_amount(resource, str(written))
            except ValueError as error:
                raise UserError(f"{path}: max_{resource}: {error}.") from None
    return limits


def _is_known_tool(pattern: str) -> bool:
    is_built_in = any(fnmatchcase(name, pattern) for name in BUILT_IN_TRAITS)
    return is_built_in or pattern.startswith(MCP_PREFIX)


def _tool_names(written: object, path: Path) -> tuple[str, ...]:
    """A pattern, as in `Bash(git:*)`, is dropped. The session's rules decide on each call."""
    names = [name.partition("(")[0] for name in as_list(written)]
    # Copilot's `edit` also makes files, and Claude Code's does not.
    is_copilots = path.name.endswith(".agent.md") or path.match(".github/agents/*")
    if is_copilots or not all(map(_is_known_tool, names)):
        from pilothouse.core.extensions import copilot_tools  # Late: few have any.

        if is_copilots or any(map(copilot_tools.is_copilots_name, names)):
            names = [ours for name in names for ours in copilot_tools.our_tools(name)]
    return tuple(dict.fromkeys(map(canonical_tool_name, names)))
