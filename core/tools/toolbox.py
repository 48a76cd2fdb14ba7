"""The tools on offer to one agent, and the checking of a call against them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Final, NamedTuple

from pydantic import ValidationError

from pilothouse.core.base.errors import BadArguments, ToolError, UnknownTool
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.messages.types import ToolSpec
from pilothouse.core.protocol.replies import SentCall, ToolCall
from pilothouse.core.protocol.tool_traits import BUILT_IN_TRAITS, LOAD_TOOLS, MCP_PREFIX
from pilothouse.core.system.files import Files
from pilothouse.core.tools.base import AnyTool, Arguments, Effect
from pilothouse.core.tools.dialects import translate
from pilothouse.core.tools.served import ServedTool

if TYPE_CHECKING:
    from pilothouse.core.tools.load_tools import LoadTools

_MOST_FAULTS_SHOWN: Final = 8
_ADVICE_BY_NAME: Final = {
    **dict.fromkeys(
        ("todowrite", "todoread", "write_todos", "update_plan"),
        "No to-do list is kept here, so go on without one.",
    ),
    "enterplanmode": "Use switch_mode.",
    "exitplanmode": "Give your plan with plan_write.",
    "notebookedit": "Use edit, with a cell's text as read shows it.",
}
"""For other agents' tools whose calls cannot be translated. The nearest name would mislead."""


class Demand(NamedTuple):
    """What decides which of the MCP servers' tools are described."""

    window: int = 128_000
    max_tools: int | None = None
    wanted: tuple[str, ...] = ()
    """Those that were loaded or called, with the most recent last."""


class Toolbox:
    """Tools by name. They keep their order, so that the provider's cache of the prompt holds."""

    def __init__(self, tools: Iterable[AnyTool] = ()) -> None:
        self._by_source: dict[str, list[AnyTool]] = {}
        self._by_name: dict[str, AnyTool] = {}
        self._model_name = ""
        self._small_set: frozenset[str] | None = None
        self._demand = Demand()
        self._loader: LoadTools | None = None
        self._loader_limits: tuple[int, int | None] | None = None
        self.specs: list[ToolSpec] = []
        self.offer("initial", tools)

    def offer(self, source: str, tools: Iterable[AnyTool]) -> None:
        """Offers these in place of the tools that `source` offered before."""
        self._by_source[source] = list(tools)
        self._by_name = {tool.name: tool for some in self._by_source.values() for tool in some}
        self._loader = None
        self.fit_to(self._model_name, self._small_set)

    def replace(self, name: str, tool: AnyTool | None) -> None:
        """Swaps, adds or removes one of the tools that the toolbox was made with."""
        tools = list(self._by_source["initial"])
        names = [one.name for one in tools]
        position = names.index(name) if name in names else len(tools)
        tools[position : position + 1] = [tool] if tool else []
        self.offer("initial", tools)

    def fit_to(
        self, model_name: str, small_set: frozenset[str] | None = None, demand: Demand | None = None
    ) -> bool:
        """Describes only the tools that suit this model. Returns whether that changed anything.

        With `small_set`, they are only those that it names, and a program's own functions.
        """
        before = self.specs
        self._model_name = model_name
        self._small_set = small_set
        self._demand = demand or self._demand
        described = list(filter(self._is_described, self.tools))
        own = [tool for tool in described if not isinstance(tool, ServedTool)]
        if len(own) < len(described):
            described = own + self._choose_served(beside=len(own))
        self.specs = [tool.spec for tool in described]
        return self.specs != before

    @property
    def tools(self) -> list[AnyTool]:
        """All but `load_tools`, since each agent has its own."""
        return [tool for tool in self._by_name.values() if tool is not self._loader]

    @property
    def names(self) -> list[str]:
        """Those that the model is told of."""
        return [spec.name for spec in self.specs]

    def translate(self, call: ToolCall, files: Files | None = None) -> ToolCall:
        """Returns the call in our names, if it is written in another agent's."""
        offered = {name: tool.arguments.model_fields for name, tool in self._by_name.items()}
        call = translate(call, offered, files)
        tool = self._by_name.get(call.name)
        if tool is None and self._loader:
            tool = self._loader.find(call.name)  # The index gives names without their prefix.
        if not isinstance(tool, ServedTool) or isinstance(call.arguments, str):
            return call
        arguments = tool.translate(call.arguments)
        if tool.name == call.name and arguments == call.arguments:
            return call
        sent = call.sent or SentCall(name=call.name, arguments=call.arguments)
        return call.model_copy(update={"name": tool.name, "arguments": arguments, "sent": sent})

    def refuse_wrong_guess(self, call: ToolCall) -> None:
        """Raises `ToolError` if a tool is not loaded, and its arguments are a bad guess.

        A server may ignore an argument that it does not know, and so do more than was meant.
        """
        tool = self._by_name[call.name]
        is_unseen = self._loader is not None and self._small_set is None
        if not (is_unseen and isinstance(tool, ServedTool)) or tool.name in self.names:
            return
        if isinstance(call.arguments, dict) and not tool.seems_to_take(call.arguments):
            raise ToolError(
                f"Not run: it was not loaded, and takes other arguments. {_usage(tool)}"
            )

    def effect_of_call(self, call: ToolCall) -> Effect:
        try:
            tool, arguments = self.parse(call)
        except ToolError:
            return self.effect_of_tool(call.name)
        return tool.effect_of(arguments)

    def effect_of_tool(self, name: str) -> Effect:
        """An unknown tool may have been meant to change something that later calls rely on."""
        tool = self._by_name.get(name)
        return tool.effect if tool else "change"

    def parse(self, call: ToolCall) -> tuple[AnyTool, Arguments]:
        """Raises `UnknownTool` or `BadArguments`, with what the model should send instead."""
        tool = self._named(call.name)
        if isinstance(call.arguments, str):
            raise BadArguments(
                "The arguments are not one whole JSON object. If they were cut off, "
                f"send less at a time. {_usage(tool)}"
            )
        ignored = self.ignored_arguments(call)
        given = {name: value for name, value in call.arguments.items() if name not in ignored}
        is_checked_elsewhere = tool.arguments.model_config.get("extra") == "allow"
        if not is_checked_elsewhere:
            # Many models write null for an option that they mean to leave out.
            given = {name: value for name, value in given.items() if value is not None}
        try:
            return tool, tool.arguments.model_validate(given)
        except ValidationError as error:
            raise BadArguments(f"Bad arguments. {_faults(error)}. {_usage(tool)}") from None

    def ignored_arguments(self, call: ToolCall) -> list[str]:
        """Returns the unknown arguments, if the tool is ours and only reads, so risks nothing."""
        only_reads = call.name in BUILT_IN_TRAITS and self.effect_of_tool(call.name) == "none"
        if not only_reads or isinstance(call.arguments, str):
            return []
        known = self._by_name[call.name].arguments.model_fields
        return [name for name in call.arguments if name not in known]

    async def close(self) -> None:
        for tool in self._by_name.values():
            await tool.close()

    def _choose_served(self, beside: int) -> list[AnyTool]:
        """Returns the MCP servers' tools to describe, with `load_tools` if any are left out."""
        from pilothouse.core.tools.load_tools import LoadTools  # Late, for a quick start.
        from pilothouse.core.tools.on_demand import ToolSelection

        window, max_tools, wanted = self._demand
        limits = window, None if max_tools is None else max_tools - beside
        if self._loader is None or limits != self._loader_limits:
            served = [tool for tool in self.tools if isinstance(tool, ServedTool)]
            self._loader = LoadTools(ToolSelection(served, *limits))
            self._loader_limits = limits
            self._by_name[LOAD_TOOLS] = self._loader
        selection = self._loader.selection
        if not selection.deferred:
            return [*selection.standing]
        return [self._loader, *selection.standing, *selection.loaded(wanted)]

    def _is_described(self, tool: AnyTool) -> bool:
        is_function = tool.name not in BUILT_IN_TRAITS and not tool.name.startswith(MCP_PREFIX)
        has_place = self._small_set is None or tool.name in self._small_set or is_function
        return has_place and tool.is_offered_to(self._model_name)

    def _named(self, name: str) -> AnyTool:
        if tool := self._by_name.get(name):
            return tool
        sentences = [
            f"There is no tool {name!r}.",
            _ADVICE_BY_NAME.get(name.lower()) or suggestion(name.lower(), self.names, ""),
            f"The tools are: {', '.join(self.names)}.",
        ]
        if LOAD_TOOLS in self.names:
            sentences.append(f"Search for others with {LOAD_TOOLS}.")
        raise UnknownTool(" ".join(filter(None, sentences)))


def _usage(tool: AnyTool) -> str:
    schema = tool.spec.schema
    required = schema.get("required", ())
    names = [name if name in required else f"{name}?" for name in schema.get("properties", ())]
    return f"Call it again as {tool.name}({', '.join(names)})."


def _faults(error: ValidationError) -> str:
    faults = []
    for fault in error.errors()[:_MOST_FAULTS_SHOWN]:
        place = ".".join(map(str, fault["loc"]))
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            message = "not supported here, and the call might mean something else without it"
        faults.append(f"{place}: {message}" if place else message)
    return "; ".join(faults)
