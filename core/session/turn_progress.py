"""How far the open turn has come, for an engine that takes it over from a dead one."""

from dataclasses import dataclass, field
from typing import Any

from pilothouse.core.protocol.agents import Assignment
from pilothouse.core.protocol.entries import LogEntry


@dataclass
class TurnProgress:
    """What the latest turn was started for and has done, as a fold over the entries."""

    command: dict[str, Any] | None = None
    has_reached_model: bool = False
    """Its message is in the history, or the main model has replied."""
    messages: list[str] = field(default_factory=list)
    """Those of the person's that were delivered in it."""
    workflow_steps: tuple[Assignment, ...] = ()
    """The steps that its workflow's file had."""
    agents: dict[str, str] = field(default_factory=dict)
    """The name of each sub-agent that the main agent has queued in it, by its task's id."""
    latest_agents: dict[str, None] = field(default_factory=dict)
    """The names of those that were queued since the main model's last reply."""
    restarts: int = 0
    """How often the engine has been started again since a turn last ended."""

    def apply(self, entry: LogEntry) -> None:
        match entry.type:
            case "turn_started":
                self.command = entry.command
                self.has_reached_model = False
                self.messages = []
                self.workflow_steps = ()
                self.agents = {}
                self.latest_agents = {}
            case "user_message":
                self.messages.append(entry.text)
                self.has_reached_model = True
            case "assistant_message":
                self.has_reached_model = True
                self.latest_agents = {}
            case "steps_added" if entry.file:
                self.workflow_steps = entry.steps
            case "agent_queued" if entry.under is None:
                self.agents[entry.task.id] = entry.agent
                self.latest_agents[entry.agent] = None
            case "engine_restarted":
                self.restarts += 1
            case "result":
                self.restarts = 0
