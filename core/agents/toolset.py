"""Which of the tools that reach other agents each agent is offered."""

from typing import Final

from pilothouse.core.agents.ask_parent import AskParent
from pilothouse.core.agents.control_tool import AgentControl
from pilothouse.core.agents.tool import AgentTool
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.tools.base import AnyTool

DEEPEST_SUBAGENT: Final = 2


def agent_tools(runtime: Runtime) -> list[AnyTool]:
    """They are all offered from the start, since a tool added later would void the cache."""
    lineage = runtime.lineage
    tools: list[AnyTool] = []
    may_delegate = lineage is None or lineage.definition.allows(AgentTool.name)
    if may_delegate and runtime.depth < DEEPEST_SUBAGENT:
        tools += [AgentTool(runtime), AgentControl(runtime)]
    # One that may ask the person may also spare them the trouble.
    if lineage and lineage.is_directed and lineage.definition.allows(AskParent.name, "ask_user"):
        tools.append(AskParent(runtime, lineage))
    return tools
