"""A model that follows `script.toml`, and says so when the run has left the script."""

import asyncio
import re
import tomllib
from pathlib import Path
from typing import Final, Literal

from pilothouse.core.messages.types import Json, OnDelta, Reply, Request, ToolResult
from pilothouse.core.protocol.replies import Part, Text, Thinking, ToolCall, Usage

SCRIPT: Final = tomllib.loads(Path(__file__).with_name("script.toml").read_text("utf-8"))
WINDOW: Final = 5300
"""Small, so that this short run really fills it."""


class ScriptedModel:
    name, is_local = "demo/scripted", False

    def __init__(self, pace: float) -> None:
        """`pace` scales every pause: 1 is a comfortable speed to watch."""
        self._pace, self._next, self._derailed = pace, 0, False
        self._expected: dict[str, Json] = {}

    async def stream(self, request: Request, on_delta: OnDelta) -> Reply:
        step, following = self._choose(request)
        mine = any(tool.name == "plan_write" for tool in request.tools)
        await asyncio.sleep(self._pace * (0.9 if request.tools else 2))
        parts: list[Part] = []
        if thinking := step.get("thinking"):
            await self._say("thinking", thinking, on_delta)
            parts.append(Thinking(text=thinking))
        await self._say("text", step["text"], on_delta)
        parts.append(Text(text=step["text"]))
        for call in step.get("calls", []):
            on_delta("call", call["name"])
            await asyncio.sleep(self._pace * 0.3)
            self._expected[id := f"call_{len(self._expected)}"] = call
            parts.append(ToolCall(id=id, name=call["name"], arguments=call["arguments"]))
        self._next = following if mine else self._next
        return Reply(tuple(parts))

    def _choose(self, request: Request) -> tuple[Json, int]:
        """The step to play, and the number of the one after it."""
        steps = SCRIPT["steps"]
        if not request.tools:
            return {"text": SCRIPT["summary"]}, self._next
        if not any(tool.name == "plan_write" for tool in request.tools):
            scout = SCRIPT["scouts"].get(request.messages[0].text, [{"text": SCRIPT["review"]}])
            return scout[min(len(scout) - 1, len(request.messages) // 2)], self._next
        for result in request.messages:
            if isinstance(result, ToolResult):
                call = self._expected[result.call_id]
                self._derailed |= not call.get("optional") and result.ok == call.get("fails", False)
        if self._derailed or self._next == len(steps):
            return {"text": SCRIPT["off_script" if self._derailed else "over"]}, self._next
        if re.match(r"<pilothouse>\s+The person sent plan", request.messages[-1].text):
            return steps[self._next - 1] | {"text": SCRIPT["cannot_revise"]}, self._next
        return steps[self._next], self._next + 1

    async def _say(self, part: Literal["text", "thinking"], text: str, on_delta: OnDelta) -> None:
        for word in re.findall(r"\S+\s*", text):
            on_delta(part, word)
            await asyncio.sleep(self._pace * 0.035)

    async def context_window(self) -> int:
        return WINDOW

    def cost(self, usage: Usage) -> None:
        return None
