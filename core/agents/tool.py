"""The tool with which an agent hands tasks to sub-agents."""

from functools import cached_property
from typing import Annotated, Any

from pydantic import ConfigDict, Field, StringConstraints, model_validator

from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.messages.types import ToolSpec
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.protocol.agents import Assignment
from pilothouse.core.protocol.plans import Access
from pilothouse.core.tools.base import Arguments, CallContext, Effect, SessionTool, ToolOutput
from pilothouse.core.tools.schemas import schema_for_model


class AssignmentArguments(Arguments):
    """One task, and the kind of sub-agent that gets it."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    id: Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[\w-]{1,60}$")]
    agent: str
    prompt: str = Field(min_length=1)
    model: str | None = None
    after: list[str] = []
    check: str | None = None
    access: Access | None = None
    timeout: float | None = Field(None, gt=0, le=86_400)
    files: list[str] = Field([], description="Must exist afterwards")
    output_schema: dict[str, Any] | None = None
    resume: str | None = Field(None, description="An ended agent to go on")

    @model_validator(mode="before")
    @classmethod
    def _as_models_write_it(cls, fields: Any) -> Any:
        """They write a check as they would in a plan, and fill unused fields with blanks."""
        if not isinstance(fields, dict):
            return fields
        check = fields.get("check")
        if isinstance(check, dict):
            from_check = {"access": check.get("access"), "timeout": check.get("timeout")}
            fields = from_check | fields | {"check": check.get("run") or check.get("command")}
        return {name: value for name, value in fields.items() if value not in (None, "")}


class AgentArguments(Arguments):
    """Tasks, which run at the same time unless one needs another."""

    tasks: list[AssignmentArguments] = Field(min_length=1)
    background: bool = False


class AgentTool(SessionTool[AgentArguments]):
    """Starts sub-agents under one agent. The guard is asked about each call that they make."""

    name = "agent"
    effect = "change"
    arguments = AgentArguments

    def __init__(self, parent: Runtime) -> None:
        self._parent = parent
        self._definitions = parent.shared.pool.definitions

    @cached_property
    def _schema(self) -> dict[str, Any]:
        return schema_for_model(self.arguments)

    @property
    def spec(self) -> ToolSpec:
        """It is not kept, since the list of agents follows the window."""
        return ToolSpec(self.name, self.description(), self._schema)

    def description(self) -> str:
        return prompt("tools/agent", agents=self._parent.catalog.agents.text)

    def effect_of(self, arguments: AgentArguments) -> Effect:
        for task in arguments.tasks:
            definition = self._definitions.find(task.agent)
            if task.check or (definition and definition.writes):
                return "change"
        return "session"

    async def run(self, arguments: AgentArguments, context: CallContext) -> ToolOutput:
        # Loaded late, because most sessions start no sub-agent.
        from pilothouse.core.agents.directing import Director

        tasks = [Assignment.model_validate(task.model_dump()) for task in arguments.tasks]
        return await Director(self._parent, context).start(tasks, background=arguments.background)
