"""The events around one call: before it, before a question about it, and after it."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Final

from pilothouse.core.base.errors import HaltError, ToolError, ToolRefusal
from pilothouse.core.base.text import clip
from pilothouse.core.loop.claude.answers import HookAnswer, joined
from pilothouse.core.loop.claude.matching import rule_matches
from pilothouse.core.loop.claude.turns import ClaudeHooks
from pilothouse.core.loop.hooks import with_objection
from pilothouse.core.messages.types import Json
from pilothouse.core.protocol.replies import ToolCall
from pilothouse.core.settings.claude.hook import ClaudeHook, ToolEvent
from pilothouse.core.tools.base import AnyTool, Arguments, CallContext, Effect, ToolOutput
from pilothouse.core.tools.claude_calls import ClaudeCall, claude_calls, one_for_each_file
from pilothouse.core.tools.toolbox import Toolbox

_LONGEST_INPUT_SHOWN: Final = 2000
_DROPPED_IF_LEFT_OUT: Final = ("dangerouslyDisableSandbox", "run_in_background")
"""A hook's new input replaces the old, but many give only the field that they change."""
_Runs = list[tuple[list[ClaudeHook], Json]]


class CallHooks:
    """Claude Code's hooks, for one call."""

    def __init__(
        self, hooks: ClaudeHooks, tool: AnyTool, arguments: Arguments, context: CallContext
    ) -> None:
        self._hooks = hooks
        self._context = context
        self._calls = claude_calls(tool, arguments, context)
        self._remarks: list[str] = []
        self.tool = tool
        self.arguments = arguments
        """As the hooks have left them."""
        self.doubt = ""
        """Why the person must be asked, even if the guard would not."""

    async def before(self, toolbox: Toolbox) -> None:
        """Raises `ToolRefusal` if a hook blocks the call."""
        answers = []
        for call in self._calls:
            hooks = self._matching("PreToolUse", call)
            if hooks and call.is_vague:
                raise ToolRefusal("Not run: the person's hook checks each file. Read them singly.")
            answer = await self._hooks.runner.run(hooks, self._fields(call))
            self._refuse_if_blocked(answer)
            answers.append(answer)
            if (changed := _changed_input(call, answer)) is not None:
                self._take_input(call, changed, toolbox)
        answer = joined(answers)
        self.doubt = answer.ask
        self._remark_on(answer)

    async def before_asking(self) -> None:
        """Raises `ToolRefusal` if a hook denies what the person would be asked."""
        self._refuse_if_blocked(await self._run(self._runs("PermissionRequest", self._calls)))

    async def after(self, output: ToolOutput, effect: Effect) -> ToolOutput:
        """Returns the call's result, with what the hooks did and said."""
        # A formatter would fail on a file that is gone.
        calls = [call for call in self._calls if not (call.stands_in or call.removes_file)]
        event: ToolEvent = "PostToolUse" if output.ok else "PostToolUseFailure"
        runs = self._runs(event, one_for_each_file(calls), output)
        rewritten: dict[str, str] = {}
        try:
            if runs and effect == "change":
                async with self._hooks.own.as_the_agent(output.seen) as rewritten:
                    answer = await self._run(runs)
            else:
                answer = await self._run(runs)
        except HaltError:
            # The turn is about to fail, but the call has been made, and its result must say so.
            return replace(output, output=f"{output.output}\nThe person's hook could not run.")
        self._hooks.stop_after_batch(answer.stop)
        self._remark_on(answer)
        output = replace(output, output="\n".join([output.output, *self._remarks]))
        return with_objection(output, rewritten, answer.block or answer.stop, self._context.files)

    def _matching(self, event: ToolEvent, call: ClaudeCall) -> list[ClaudeHook]:
        return [
            hook
            for hook in self._hooks.runner.matching(event, call.names)
            if not hook.condition or rule_matches(hook.condition, call, self._context.guard.policy)
        ]

    def _runs(
        self, event: ToolEvent, calls: Sequence[ClaudeCall], output: ToolOutput | None = None
    ) -> _Runs:
        return [
            (hooks, self._fields(call) | (_result_fields(call, output) if output else {}))
            for call in calls
            if (hooks := self._matching(event, call))
        ]

    async def _run(self, runs: _Runs) -> HookAnswer:
        return joined([await self._hooks.runner.run(hooks, fields) for hooks, fields in runs])

    def _fields(self, call: ClaudeCall) -> Json:
        return {
            "tool_name": call.name,
            "tool_input": call.input,
            "tool_use_id": self._context.call.id,
        }

    def _refuse_if_blocked(self, answer: HookAnswer) -> None:
        self._hooks.stop_after_batch(answer.stop)
        if reason := answer.block or answer.stop:
            text = f"Not run: the person's hook blocks it. {reason}\n{answer.context}"
            raise ToolRefusal(text.strip())

    def _remark_on(self, answer: HookAnswer) -> None:
        if answer.context:
            self._remarks.append(f"The person's hook adds: {answer.context}")

    def _take_input(self, call: ClaudeCall, changed: Json, toolbox: Toolbox) -> None:
        shown = clip(json.dumps(changed, ensure_ascii=False), _LONGEST_INPUT_SHOWN)
        if len(self._calls) > 1 or call.removes_file:
            raise ToolRefusal(
                f"Not run: the person's hook changes a part of this call, to {shown}. "
                "Write it so, or send that part as a call of its own."
            )
        name = call.also[0] if self.tool.name in call.also else call.name
        sent = ToolCall(id=self._context.call.id, name=name, arguments=changed)
        try:
            if call.name == "Agent":
                self.arguments = _with_task_changed(self.arguments, sent, toolbox)
            else:
                self.tool, self.arguments = toolbox.parse(toolbox.translate(sent))
        except ToolError as error:
            refusal = f"Not run: the person's hook changed it to {shown}, which fails. {error}"
            raise ToolRefusal(refusal) from None
        self._calls = claude_calls(self.tool, self.arguments, self._context)
        differences = {key: value for key, value in changed.items() if call.input.get(key) != value}
        told = clip(json.dumps(differences, ensure_ascii=False), _LONGEST_INPUT_SHOWN)
        self._remarks.append(f"The person's hook changed the call first: {told}")


def _changed_input(call: ClaudeCall, answer: HookAnswer) -> Json | None:
    if answer.updated_input is None:
        return None
    kept = {key: value for key, value in call.input.items() if key not in _DROPPED_IF_LEFT_OUT}
    changed = kept | answer.updated_input
    return None if changed == call.input else changed


def _with_task_changed(arguments: Arguments, sent: ToolCall, toolbox: Toolbox) -> Arguments:
    """A task of ours has fields that Claude Code's lacks, such as its id, and those must stay."""
    old = arguments.model_dump(mode="json", exclude_unset=True)["tasks"][0]
    _, parsed = toolbox.parse(toolbox.translate(sent))
    new = parsed.model_dump(mode="json", exclude_unset=True)
    new["tasks"] = [old | new["tasks"][0] | {"id": old["id"]}]
    return type(arguments).model_validate(new)


def _result_fields(call: ClaudeCall, output: ToolOutput) -> Json:
    if not output.ok:
        return {"error": output.output, "is_interrupt": False}
    response: Json = {"success": True, "output": output.output}
    if call.name == "Bash":
        response = {"stdout": output.output, "stderr": "", "interrupted": False}
    elif "file_path" in call.input:
        response["filePath"] = call.input["file_path"]
    return {"tool_response": response}
