import asyncio
import inspect
import re
from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property
from typing import Any, get_type_hints

from pydantic import PydanticUserError, create_model
from pydantic_core import to_json

from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.errors import UserError
from pilothouse.core.messages.types import ToolSpec
from pilothouse.core.tools.base import Arguments, CallContext, Tool, ToolOutput


class FunctionTool(Tool[Arguments]):
    """A function that a script has added."""

    def __init__(self, function: Callable[..., object], *, read_only: bool) -> None:
        self._function, self.name = function, getattr(function, "__name__", "")
        self.effect = "none" if read_only else "change"
        if not re.fullmatch(r"[A-Za-z_]\w{0,63}", self.name, re.ASCII):
            raise UserError("A tool needs a plain name. Define it with def.")
        self._parameters = inspect.signature(function).parameters
        if any(
            p.kind not in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
            for p in self._parameters.values()
        ):
            raise UserError(f"{self.name} must take each argument by name. List them all.")
        try:
            hints = get_type_hints(function, include_extras=True)
            fields: dict[str, Any] = {
                name: (hints.get(name, Any), ... if one.default is one.empty else one.default)
                for name, one in self._parameters.items()
            }
            self.arguments = create_model(self.name, __base__=Arguments, **fields)
            self._schema = self.arguments.model_json_schema()
        except (PydanticUserError, NameError) as error:
            why = str(error).partition("\n")[0]
            raise UserError(f"{self.name} must take types that JSON can hold. {why}") from None

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, inspect.getdoc(self._function) or self.name, self._schema)

    async def run(self, arguments: Arguments, context: CallContext) -> ToolOutput:
        given = {name: getattr(arguments, name) for name in self._parameters}
        recorder = context.workspace.recorder
        async with recorder.command(self.name) if self.effect == "change" else nullcontext():
            # A thread cannot be stopped, and must not change things after the turn has ended.
            thread = asyncio.to_thread(self._function, **given)
            value = await (uncancellable(thread) if self.effect == "change" else thread)
            value = await value if inspect.isawaitable(value) else value
        text = value if isinstance(value, str) else to_json(value, fallback=str).decode()
        return ToolOutput(context.bounded(text) or "[No output.]")
