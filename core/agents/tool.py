from typing import Annotated, Any

from pydantic import ConfigDict, Field, StringConstraints, model_validator

from pilothouse.core.base.errors import ToolError, UserError
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.prompts.loader import note, prompt
from pilothouse.core.protocol.agents import Assignment
from pilothouse.core.protocol.plans import Access
from pilothouse.core.tools.base import Arguments, CallContext, Effect, SessionTool, ToolOutput


class TaskArguments(Arguments):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    id: Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[\w-]{1,60}$")]
    agent: str
    prompt: str = Field(min_length=1)
    after: list[str] = []
    check: str | None = None
    access: Access | None = None
    timeout: float | None = Field(None, gt=0, le=86_400)
    files: list[str] = Field([], description="Must exist afterwards")
    output_schema: dict[str, Any] | None = None
    resume: str | None = Field(None, description="An ended agent to go on")

    @model_validator(mode="before")
    @classmethod
    def _as_models_write_it(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(check := given.get("check"), dict):
            limits = {name: check.get(name) for name in ("access", "timeout")}
            given = limits | given | {"check": check.get("run") or check.get("command")}
        return (
            {k: v for k, v in given.items() if v not in (None, "")}
            if isinstance(given, dict)
            else given
        )


class AgentArguments(Arguments):
    tasks: list[TaskArguments] = Field(min_length=1)
    background: bool = False


class AgentTool(SessionTool[AgentArguments]):
    name, effect, arguments = "agent", "change", AgentArguments

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._definitions = runtime.subagents.pool.definitions

    def description(self) -> str:
        kinds = (f"{kind.name} ({kind.description})" for kind in self._definitions.all.values())
        return prompt("tools/agent", agents="; ".join(kinds))

    def effect_of(self, arguments: AgentArguments) -> Effect:
        kinds = (self._definitions.all.get(task.agent.strip().lower()) for task in arguments.tasks)
        changes = any(kind and kind.writes for kind in kinds) or any(
            t.check for t in arguments.tasks
        )
        return "change" if changes else "session"

    async def run(self, arguments: AgentArguments, context: CallContext) -> ToolOutput:
        from pilothouse.core.agents.reporting import report, worst
        from pilothouse.core.agents.task_graph import TaskGraph

        runtime, room = self._runtime, context.shell.output_limit
        graph = TaskGraph(runtime, background=arguments.background)
        try:
            graph.add([Assignment.model_validate(task.model_dump()) for task in arguments.tasks])
        except UserError as error:
            raise ToolError(f"Nothing was started. {error}") from None

        async def report_later() -> str:
            await graph.wait()
            return note("agents_ended", report=context.bounded(report(graph, room)))

        if arguments.background:
            runtime.subagents.in_background(report_later(), context.journal)
            return ToolOutput(
                f"Started {', '.join(graph.names.values())}. You will be told when they end."
            )
        await graph.wait()
        if worst(graph)[1].verdict != "ok":
            raise ToolError(report(graph, room))
        return ToolOutput(report(graph, room))
