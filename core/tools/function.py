"""A tool made from a Python function, for programs that use the API."""

import asyncio
import inspect
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, Final, get_type_hints

from pydantic import PydanticUserError, create_model
from pydantic_core import to_json

from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.errors import UserError
from pilothouse.core.messages.types import ToolSpec
from pilothouse.core.tools.base import Arguments, CallContext, Tool, ToolOutput

_TAKEN_BY_NAME: Final = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class FunctionTool(Tool[Arguments]):
    """A function that a script has added. Its signature is the tool's schema."""

    def __init__(self, function: Callable[..., object], *, read_only: bool) -> None:
        self._function = function
        self.name = getattr(function, "__name__", "")
        self.effect = "none" if read_only else "change"
        if not re.fullmatch(r"[A-Za-z_]\w{0,63}", self.name, re.ASCII):
            raise UserError("A tool needs a plain name. Define it with def.")
        self._parameters = inspect.signature(function).parameters
        if any(parameter.kind not in _TAKEN_BY_NAME for parameter in self._parameters.values()):
            raise UserError(f"{self.name} must take each argument by name. List them all.")
        try:
            self.arguments = create_model(self.name, __base__=Arguments, **self._fields())
            self._schema = self.arguments.model_json_schema()
        except (PydanticUserError, NameError) as error:
            reason = str(error).partition("\n")[0]
            raise UserError(f"{self.name} must take types that JSON can hold. {reason}") from None

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, inspect.getdoc(self._function) or self.name, self._schema)

    def permission(self, arguments: Arguments, context: CallContext) -> None:
        """The program that added the function has thereby allowed it."""

    async def run(self, arguments: Arguments, context: CallContext) -> ToolOutput:
        values = {name: getattr(arguments, name) for name in self._parameters}
        may_write = self.effect == "change"
        async with context.workspace.recording_tool(self.name, values, may_write=may_write):
            thread = asyncio.to_thread(self._function, **values)
            # A thread cannot be stopped, and must not change things after the turn has ended.
            result = await uncancellable(thread) if may_write else await thread
            if inspect.isawaitable(result):
                result = await result
        text = result if isinstance(result, str) else to_json(result, fallback=str).decode()
        return ToolOutput(context.bounded(text) or "[No output.]")

    def _fields(self) -> dict[str, Any]:
        """Returns each parameter's type and default, as pydantic takes them."""
        hints = get_type_hints(self._function, include_extras=True)
        fields = {}
        for name, parameter in self._parameters.items():
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[name] = (hints.get(name, Any), default)
        return fields
