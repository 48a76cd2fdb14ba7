"""The tools on offer: their schemas, and the checking of a call against them."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from pilothouse.core.base.errors import BadArguments, ToolError, UnknownTool
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.protocol.replies import ToolCall
from pilothouse.core.system.http_client import HttpClientFactory
from pilothouse.core.tools.ask_user import AskUser
from pilothouse.core.tools.base import AnyTool, Arguments, Effect
from pilothouse.core.tools.bash import Bash
from pilothouse.core.tools.code import Code
from pilothouse.core.tools.edit import Edit
from pilothouse.core.tools.glob import Glob
from pilothouse.core.tools.grep import Grep
from pilothouse.core.tools.job import JobTool
from pilothouse.core.tools.plan_write import PlanWrite
from pilothouse.core.tools.read import Read
from pilothouse.core.tools.recall import Recall
from pilothouse.core.tools.switch_mode import SwitchMode
from pilothouse.core.tools.task_update import TaskUpdate
from pilothouse.core.tools.web import WebFetch
from pilothouse.core.tools.write import Write


def built_in_tools(http: HttpClientFactory, graphs: Path | None = Path()) -> list[AnyTool]:
    """`graphs` is where the code graph is kept. With None there is none."""
    return [
        Read(outlines=graphs is not None),
        Write(),
        Edit(),
        Grep(),
        Glob(),
        *([Code(graphs)] if graphs else []),
        Bash(),
        JobTool(),
        Recall(),
        WebFetch(http),
        AskUser(),
        PlanWrite(),
        TaskUpdate(),
        SwitchMode(),
    ]


class Toolbox:
    def __init__(self, tools: Iterable[AnyTool]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self.specs = [tool.spec for tool in self._tools.values()]

    def effect(self, call: ToolCall) -> Effect:
        """An unknown tool may have been meant to change something that later calls rely on."""
        try:
            tool, arguments = self.parse(call)
        except ToolError:
            return self.effect_of(call.name)
        return tool.effect_of(arguments)

    def effect_of(self, name: str) -> Effect:
        return self._tools[name].effect if name in self._tools else "change"

    async def close(self) -> None:
        for tool in self._tools.values():
            await tool.close()

    @property
    def tools(self) -> list[AnyTool]:
        return list(self._tools.values())

    @property
    def names(self) -> list[str]:
        return list(self._tools)

    def parse(self, call: ToolCall) -> tuple[AnyTool, Arguments]:
        if (tool := self._tools.get(call.name)) is None:
            hint = f"{suggestion(call.name.lower(), self._tools, '')} ".lstrip()
            raise UnknownTool(
                f"There is no tool {call.name!r}. {hint}The tools are: {', '.join(self._tools)}."
            )
        fields = tool.arguments.model_fields
        names = ", ".join(name + "?" * (not field.is_required()) for name, field in fields.items())
        usage = f"Call it again as {tool.name}({names})."
        if isinstance(call.arguments, str):
            raise BadArguments(
                "The arguments are not one whole JSON object. If they were cut off, "
                f"send less at a time. {usage}"
            )
        # Many models write null for an option that they mean to leave out.
        keeps_nulls = tool.arguments.model_config.get("extra") == "allow"
        given = {k: v for k, v in call.arguments.items() if v is not None or keeps_nulls}
        try:
            return tool, tool.arguments.model_validate(given)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:8])
            raise BadArguments(f"Bad arguments. {'; '.join(faults)}. {usage}") from None
