"""Takes one call past the budget, the gates, the hooks and the guard, to its tool."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Final

from pilothouse.core.base.debug_log import report_bug
from pilothouse.core.base.errors import HaltError, SandboxError, ToolError, ToolRefusal
from pilothouse.core.base.redaction import map_strings
from pilothouse.core.base.text import clean, one_line
from pilothouse.core.loop import gates
from pilothouse.core.loop.budget import OutOfTime
from pilothouse.core.loop.reaching import reach
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.entries import CallOutcome, ToolFinished
from pilothouse.core.protocol.replies import ToolCall
from pilothouse.core.session.turn_over import TurnOver
from pilothouse.core.tools.base import (
    AnyTool,
    Arguments,
    CallContext,
    Effect,
    ProposedChange,
    ToolOutput,
)
from pilothouse.core.tools.mark_check import refuse_marks
from pilothouse.core.tools.switch_mode import switch_mode
from pilothouse.core.workspace.guard import CallRef
from pilothouse.core.workspace.permissions import ReadPath

if TYPE_CHECKING:
    from pilothouse.core.loop.claude.calls import CallHooks

INTERRUPTED: Final = "The call was interrupted, and may have had part of its effect."
# Most tools keep to the limit themselves, and know better where to cut. So they get some leeway.
_LEEWAY_FACTOR: Final = 1.2
_LEEWAY_BYTES: Final = 400

_logger = logging.getLogger(__name__)


class CallRun:
    """One call. It hands over exactly one result, also when it is cancelled or ends the turn."""

    def __init__(
        self,
        runtime: Runtime,
        call: ToolCall,
        output_limit: int,
        on_result: Callable[[ToolFinished], None],
    ) -> None:
        self._runtime = runtime
        self._call = call
        self._on_result = on_result
        self._context = CallContext(
            call=CallRef(call.id, call.name),
            journal=runtime.journal,
            session_journal=runtime.shared.pool.journal,
            questions=runtime.questions,
            workspace=runtime.workspace.with_output_limit(output_limit),
            guard=runtime.guard,
            jobs=runtime.jobs,
            recall=runtime.recall,
            search_with_provider=partial(_search_with_provider, runtime),
            skill_variables=runtime.skill_variables,
        )
        self._began = time.monotonic()
        self._waited_before = runtime.questions.clock.seconds
        self._read_only = False
        """It passed the gates only because it is confined, whatever the mode becomes."""
        self._claude_hooks: CallHooks | None = None

    async def run(self) -> None:
        try:
            output = await self._run_if_allowed()
        except asyncio.CancelledError:
            self._finish_interrupted(INTERRUPTED)
            raise
        except OutOfTime:
            self._finish_interrupted(f"The budget ran out. {INTERRUPTED}")
        except TurnOver as turn_over:
            self._finish("refused", ToolOutput(f"Not run. {turn_over.reason}"))
            raise
        except HaltError as error:
            self._finish("refused", ToolOutput(f"Not run. {error}"))
            self._runtime.journal.halt(error)
            raise
        except Exception as error:  # noqa: BLE001  One tool's fault must not cost the turn.
            outcome, text = self._explain(error)
            self._finish(outcome, ToolOutput(text))
        else:
            self._finish("ok" if output.ok else "failed", output)

    async def _run_if_allowed(self) -> ToolOutput:
        runtime = self._runtime
        with_secrets = map_strings(self._call.arguments, runtime.journal.redactor.restore)
        call = self._call.model_copy(update={"arguments": with_secrets})
        tool, arguments = runtime.toolbox.parse(call)
        await runtime.budget.take({"tool_calls": 1})

        effect = await self._admit(tool, arguments)
        runtime.toolbox.refuse_wrong_guess(call)
        if hooks := await self._ask_claude_hooks(tool, arguments):
            if hooks.arguments is not arguments:
                tool = hooks.tool
                arguments = hooks.arguments
                effect = await self._admit(tool, arguments)
            doubt = f"A hook asks first: {hooks.doubt}" if hooks.doubt else ""
            guard = replace(runtime.guard, doubt=doubt, before_asking=hooks.before_asking)
            self._context.guard = guard
        await self._apply_tool_rules(tool, arguments)

        work = self._run_between_hooks(tool, arguments, effect)
        if tool.traits.waits_for_agents:
            # Sub-agents are cut off one by one, so that they can go on if the budget is raised.
            return await work
        return await runtime.budget.timed(work)

    async def _admit(self, tool: AnyTool, arguments: Arguments) -> Effect:
        """Takes the call past the gates and the check for marks, and returns its effect."""
        effect = tool.effect_of(arguments)
        self._read_only = False
        if self._runtime.mode != "agent" and await tool.can_run_read_only(arguments, self._context):
            self._read_only = True
            effect = "session"
        await self._pass_gates(effect)
        for part in tool.parts_of(arguments):
            await refuse_marks(part.tool, part.arguments, self._context)
        return effect

    async def _ask_claude_hooks(self, tool: AnyTool, arguments: Arguments) -> "CallHooks | None":
        runtime = self._runtime
        if runtime.claude_hooks:
            from pilothouse.core.loop.claude.calls import CallHooks  # Late: few have any.

            self._claude_hooks = CallHooks(runtime.claude_hooks, tool, arguments, self._context)
            await runtime.budget.timed(self._claude_hooks.before(runtime.toolbox))
        return self._claude_hooks

    async def _apply_tool_rules(self, tool: AnyTool, arguments: Arguments) -> None:
        context = self._context
        if not any(rule.kind == "tool" for rule in context.guard.rulebook.rules):
            return
        from pilothouse.core.loop.claude.matching import judge_call  # Late: few have any.

        verdict = judge_call(tool, arguments, context)
        if verdict and verdict.effect == "deny":
            await context.guard.permit_tool(context.call, _subject(tool, arguments), verdict)
        elif verdict:
            doubt = f"{context.guard.doubt} {verdict.reason}".strip()
            context.guard = replace(context.guard, doubt=doubt)

    async def _pass_gates(self, effect: Effect) -> None:
        runtime = self._runtime
        plan_state = runtime.state.plan_state
        if refusal := gates.draft_gate(effect, plan_state):
            raise ToolRefusal(refusal)
        if gates.should_offer_agent_mode(effect, runtime.mode):
            await switch_mode("agent", "The model wants to make a change.", self._context)
        if refusal := gates.mode_gate(effect, runtime.mode):
            raise ToolRefusal(refusal)
        if refusal := gates.task_gate(effect, plan_state):
            raise ToolRefusal(refusal)

    async def _run_between_hooks(
        self, tool: AnyTool, arguments: Arguments, effect: Effect
    ) -> ToolOutput:
        runtime = self._runtime
        if reason := await runtime.hooks.before_tool(tool, arguments):
            raise ToolRefusal(f"Not run: the person's hook blocks it. {reason}")
        try:
            output = await self._run_with_permission(tool, arguments)
        except ToolRefusal:
            raise
        except ToolError as error:
            output = ToolOutput(str(error), ok=False)  # The hooks hear of a failure too.
        if ignored := runtime.toolbox.ignored_arguments(self._call):
            note = f"[Ignored, since {tool.name} does not take it: {one_line(', '.join(ignored))}]"
            output = replace(output, output=f"{output.output}\n{note}")
        if output.ok:
            named = [part.tool.path_touched(part.arguments) for part in tool.parts_of(arguments)]
            reach(runtime, [*filter(None, named), *output.seen])
        if self._claude_hooks:
            output = await self._claude_hooks.after(output, effect)
        return await runtime.hooks.after_tool(tool, arguments, output, effect)

    async def _run_with_permission(self, tool: AnyTool, arguments: Arguments) -> ToolOutput:
        context = self._context
        permission = tool.permission(arguments, context)
        if context.guard.doubt and isinstance(permission, ReadPath | None):
            # Any other permission ends in a verdict, so that one question can cover both.
            await context.guard.permit_tool(context.call, _subject(tool, arguments))
            context.guard = replace(context.guard, doubt="")
        guard = context.guard
        context.grant = await guard.permit(context.call, permission, read_only=self._read_only)
        # A question may have been open for hours, and its answer must be in the log too.
        context.journal.require_go_ahead()
        result = await tool.run(arguments, context)
        if isinstance(result, ProposedChange):
            await guard.permit_change(context.call, context.grant, result.diffs)
            context.journal.require_go_ahead()
            return result.save()
        return result

    def _explain(self, error: Exception) -> tuple[CallOutcome, str]:
        """Returns the outcome and the text for the model. The person is told of what is theirs."""
        journal = self._runtime.journal
        match error:
            case SandboxError():
                journal.notify_error(str(error))
                return "refused", f"Not run. {error}"
            case ToolRefusal():
                return "refused", str(error)
            case ToolError():
                return "failed", str(error)
            case OSError():
                return "failed", f"{error.strerror or error}: {error.filename or self._call.name}"
            case _:
                # A warning, since the turn goes on.
                journal.notify(report_bug(error, f"the tool {self._call.name}"), "warning")
                return "failed", f"The tool failed unexpectedly: {error!r}"

    def _finish_interrupted(self, explanation: str) -> None:
        text = f"{self._context.output_so_far()}\n{explanation}".lstrip("\n")
        self._finish("interrupted", ToolOutput(text))

    def _finish(self, outcome: CallOutcome, output: ToolOutput) -> None:
        context = self._context
        waited = self._runtime.questions.clock.seconds - self._waited_before
        seconds = max(0, time.monotonic() - self._began - waited)
        _logger.debug("Call to %s: %s after %.3f s", self._call.name, outcome, seconds)
        text = clean(output.output)
        if len(text.encode()) > context.output_limit * _LEEWAY_FACTOR + _LEEWAY_BYTES:
            text = context.bounded(text)
            not_shown = {path: one for path, one in output.sightings.items() if one.how != "shown"}
            output = replace(output, sightings=not_shown)
        saved = context.shell.saved_from(text)
        output = replace(output, output=text)
        self._on_result(finished_entry(self._call, outcome, output, seconds, saved))


def _subject(tool: AnyTool, arguments: Arguments) -> str:
    return f"{tool.name} {arguments.model_dump_json(exclude_unset=True)}"


def finished_entry(
    call: ToolCall,
    outcome: CallOutcome,
    output: ToolOutput,
    seconds: float = 0,
    saved: str | None = None,
) -> ToolFinished:
    """`saved` is the file with the whole of an output that was cut."""
    return ToolFinished(
        call_id=call.id,
        name=call.name,
        ok=outcome == "ok",
        outcome=outcome,
        output=output.output,
        seconds=round(seconds, 3),
        exit_code=output.exit_code,
        tests=output.tests,
        job=output.job,
        change=output.change,
        more_changes=output.more_changes,
        images=output.images,
        loaded=output.loaded,
        seen={clean(path): digest for path, digest in output.seen.items()},
        sightings={clean(path): sighting for path, sighting in output.sightings.items()},
        saved=saved,
    )


async def _search_with_provider(runtime: Runtime, query: str) -> str:
    from pilothouse.core.loop.provider_search import search_with_provider  # Late: it is rare.

    return await search_with_provider(runtime, query)
