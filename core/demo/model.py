"""A model that follows `script.toml`, and says so when the run has left the script."""

import asyncio
import re
import tomllib
from pathlib import Path
from typing import Final, Literal

from pilothouse.core.messages.types import Json, OnDelta, Reply, Request, ToolResult
from pilothouse.core.protocol.replies import Part, Text, Thinking, ToolCall, Usage

SCRIPT: Final = tomllib.loads(Path(__file__).with_name("script.toml").read_text("utf-8"))
CONTEXT_WINDOW: Final = 5300
"""Small, so that this short run really fills it."""

# The pauses, in seconds at a pace of 1.
_PAUSE_BEFORE_REPLY: Final = 0.9
_PAUSE_BEFORE_SUMMARY: Final = 2.0
_PAUSE_PER_CALL: Final = 0.3
_PAUSE_PER_WORD: Final = 0.035

_PLAN_SENT_BACK: Final = re.compile(r"<pilothouse>\s+The person sent plan")


class ScriptedModel:
    """Plays the main agent, its sub-agents and the summariser, which it tells by their tools.

    Only the main agent has a place in the script. A sub-agent's step follows from its messages.
    """

    name = "demo/scripted"
    is_local = False

    def __init__(self, pace: float) -> None:
        """`pace` scales every pause: 1 is a comfortable speed to watch."""
        self._pace = pace
        self._next_step = 0
        self._off_script = False
        self._calls_made: dict[str, Json] = {}
        """The script's entry for each call so far, by the call's id."""

    async def stream(self, request: Request, on_delta: OnDelta) -> Reply:
        if not request.tools:
            await self._pause(_PAUSE_BEFORE_SUMMARY)
            return await self._play({"text": SCRIPT["summary"]}, on_delta)
        if not any(tool.name == "plan_write" for tool in request.tools):
            await self._pause(_PAUSE_BEFORE_REPLY)
            return await self._play(_subagent_step(request), on_delta)
        step, next_step = self._main_step(request)
        await self._pause(step.get("pause", _PAUSE_BEFORE_REPLY))
        reply = await self._play(step, on_delta)
        # Set last, so that a step that was interrupted is played again.
        self._next_step = next_step
        return reply

    async def loaded_window(self) -> None:
        return None

    async def context_window(self) -> int:
        return CONTEXT_WINDOW

    def cost(self, usage: Usage) -> None:
        return None

    def _main_step(self, request: Request) -> tuple[Json, int]:
        """Returns the main agent's step, and the index of the one to play after it."""
        steps = SCRIPT["steps"]
        if self._has_unexpected_result(request):
            self._off_script = True
        if self._off_script:
            return {"text": SCRIPT["off_script"]}, self._next_step
        if self._next_step == len(steps):
            return {"text": SCRIPT["over"]}, self._next_step
        if _PLAN_SENT_BACK.match(request.messages[-1].text):
            same_plan = steps[self._next_step - 1]
            return same_plan | {"text": SCRIPT["cannot_revise"]}, self._next_step
        return steps[self._next_step], self._next_step + 1

    def _has_unexpected_result(self, request: Request) -> bool:
        for message in request.messages:
            if isinstance(message, ToolResult):
                call = self._calls_made[message.call_id]
                should_succeed = not call.get("fails")
                if message.ok != should_succeed and not call.get("optional"):
                    return True
        return False

    async def _play(self, step: Json, on_delta: OnDelta) -> Reply:
        parts: list[Part] = []
        if thinking := step.get("thinking"):
            await self._stream_words("thinking", thinking, on_delta)
            parts.append(Thinking(text=thinking))
        await self._stream_words("text", step["text"], on_delta)
        parts.append(Text(text=step["text"]))
        for call in step.get("calls", []):
            on_delta("call", call["name"])
            await self._pause(_PAUSE_PER_CALL)
            call_id = f"call_{len(self._calls_made)}"
            self._calls_made[call_id] = call
            parts.append(ToolCall(id=call_id, name=call["name"], arguments=call["arguments"]))
        return Reply(tuple(parts))

    async def _stream_words(
        self, part: Literal["text", "thinking"], text: str, on_delta: OnDelta
    ) -> None:
        for word in re.findall(r"\S+\s*", text):
            on_delta(part, word)
            await self._pause(_PAUSE_PER_WORD)

    async def _pause(self, seconds: float) -> None:
        await asyncio.sleep(self._pace * seconds)


def _subagent_step(request: Request) -> Json:
    """Returns a scout's next step. A sub-agent that the script does not know is a reviewer."""
    assignment = request.messages[0].text
    steps: list[Json] = SCRIPT["scouts"].get(assignment, [{"text": SCRIPT["review"]}])
    # Each step so far has added a reply and its call's result.
    steps_played = len(request.messages) // 2
    return steps[min(steps_played, len(steps) - 1)]
