"""The tool with which an agent lists, steers, stops, waits for, resumes and answers sub-agents."""

from typing import Any, Final, Literal, assert_never

from pydantic import ConfigDict, Field, model_validator

from pilothouse.core.base.errors import ToolError
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.tools.base import Arguments, CallContext, Effect, SessionTool, ToolOutput

DEFAULT_WAIT: Final = 600.0


class ControlArguments(Arguments):
    """What to do, and to which sub-agent."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)
    action: Literal["list", "steer", "stop", "wait", "resume", "answer", "pass_on"]
    id: str | None = None
    text: str = ""
    any: bool = False
    timeout: float = Field(DEFAULT_WAIT, gt=0, le=86_400)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, fields: Any) -> Any:
        """Models fill the fields that they do not use with blanks and zeros."""
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if value not in ("", 0)}


class AgentControl(SessionTool[ControlArguments]):
    """Directs the sub-agents of one agent."""

    name = "agent_control"
    effect = "change"
    arguments = ControlArguments

    def __init__(self, parent: Runtime) -> None:
        self._parent = parent

    def effect_of(self, arguments: ControlArguments) -> Effect:
        pool = self._parent.shared.pool
        queued = pool.journal.state.agents.by_name.get(arguments.id or "")
        if arguments.action != "resume" or queued is None:
            return "session"
        definition = pool.definitions.find(queued.task.agent)
        return "change" if queued.task.check or (definition and definition.writes) else "session"

    async def run(self, arguments: ControlArguments, context: CallContext) -> ToolOutput:
        # Loaded late, because most sessions start no sub-agent.
        from pilothouse.core.agents.directing import Director

        director = Director(self._parent, context)
        name = arguments.id
        if arguments.action in ("steer", "answer") and not arguments.text:
            raise ToolError(f"To {arguments.action}, give `text`.")
        match arguments.action:
            case "list":
                output = director.list_all()
            case "steer":
                output = director.steer(name, arguments.text)
            case "stop":
                output = await director.stop(name)
            case "wait":
                output = await director.wait(name, arguments.timeout, for_any=arguments.any)
            case "answer":
                output = director.answer(name, arguments.text)
            case "pass_on":
                output = director.answer(name, None)
            case "resume":
                return await director.resume(name, arguments.text)
            case _:
                assert_never(arguments.action)
        return ToolOutput(output)
