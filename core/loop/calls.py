"""Runs a batch. Each call gets both of its events, and results are logged in the order written."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Final

from pilothouse.core.base.errors import SandboxError, ToolError, ToolRefusal
from pilothouse.core.base.redaction import map_strings
from pilothouse.core.base.text import clean
from pilothouse.core.loop import gates, hooks
from pilothouse.core.loop.batching import in_groups, stops_batch
from pilothouse.core.loop.budget import OutOfTime
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.entries import CallOutcome, ToolFinished, ToolStarted
from pilothouse.core.protocol.replies import ToolCall
from pilothouse.core.protocol.tool_traits import traits_of
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.turn_over import TurnOver
from pilothouse.core.tools.base import AnyTool, Arguments, CallContext, ProposedChange, ToolOutput
from pilothouse.core.tools.switch_mode import switch_mode

_LEAST: Final = 120
_SLACK: Final = 400
INTERRUPTED = "The call was interrupted, and may have had part of its effect."


async def run_calls(runtime: Runtime, calls: Sequence[ToolCall]) -> list[ToolFinished]:
    """Returns the results of those that ran."""
    results, left = list[ToolFinished](), runtime.meter.batch_bytes(runtime.state.history)

    def reads_only(call: ToolCall) -> bool:
        return runtime.toolbox.effect_of_call(call) == "none"

    for group in in_groups(calls, reads_only):
        wordy = sum(not traits_of(call.name).terse for call in calls[len(results) :])
        largest = runtime.meter.call_bytes(runtime.state.history)
        runtime.workspace.shell.output_limit = max(_LEAST, min(largest, left // max(1, wordy)))
        for result in await _Group(runtime, group).run():
            left -= len(result.output.encode())
            results.append(result)
            if stops_batch(result.outcome, reads_only=reads_only(group[0])):
                verb = "failed" if result.outcome == "failed" else f"was {result.outcome}"
                close_open_calls(runtime.journal, f"an earlier call ({result.name}) {verb}")
                return results
    return results


def close_open_calls(journal: Journal, why: str) -> None:
    for call in list(journal.state.history.unanswered.values()):
        if call.id in journal.state.running_calls:
            journal.record(_result(call, "interrupted", INTERRUPTED))
        else:
            journal.record(_start(call))
            journal.record(_result(call, "skipped", f"Skipped, because {why}."))


@dataclass
class _Group:
    runtime: Runtime
    calls: list[ToolCall]
    results: dict[str, ToolFinished] = field(default_factory=dict)
    recorded: int = 0
    ending: TurnOver | None = None

    async def run(self) -> list[ToolFinished]:
        if len(self.calls) == 1:
            await self._run_one(self.calls[0], asyncio.Semaphore())
        else:
            slots = asyncio.Semaphore(self.runtime.settings.parallel_calls)
            async with asyncio.TaskGroup() as tasks:
                for call in self.calls:
                    tasks.create_task(self._run_one(call, slots))
        if self.ending:
            raise self.ending
        return [self.results[call.id] for call in self.calls]

    async def _run_one(self, call: ToolCall, slot: asyncio.Semaphore) -> None:
        group = tuple(call.id for call in self.calls) if len(self.calls) > 1 else ()
        async with slot:
            self.runtime.journal.record(_start(call, group))
            try:
                await _attempt(self.runtime, call, self._finish)
            except TurnOver as ending:
                self.ending = self.ending or ending

    def _finish(self, result: ToolFinished) -> None:
        self.results[result.call_id] = result
        for call in self.calls[self.recorded :]:
            if call.id not in self.results:
                break
            self.runtime.journal.record(self.results[call.id])
            self.recorded += 1


async def _attempt(
    runtime: Runtime, call: ToolCall, finish: Callable[[ToolFinished], None]
) -> None:
    context, began = runtime.context_for(call), time.monotonic()

    def end(outcome: CallOutcome, said: str | ToolOutput) -> None:
        waited = runtime.questions.clock.seconds - waited_before
        result = _result(call, outcome, said, max(0, time.monotonic() - began - waited))
        output, shell = result.output, context.shell
        # Most tools keep to the limit themselves, and know better where to cut.
        if len(output.encode()) > shell.output_limit * 1.2 + _SLACK:
            output = context.bounded(output)
        finish(result.model_copy(update={"output": output, "saved": shell.saved_from(output)}))

    waited_before = runtime.questions.clock.seconds
    try:
        done = await _gated(runtime, call, context)
    except asyncio.CancelledError:
        end("interrupted", f"{context.output_so_far()}\n{INTERRUPTED}".lstrip("\n"))
        raise
    except OutOfTime:
        end(
            "interrupted",
            f"{context.output_so_far()}\nThe budget ran out. {INTERRUPTED}".lstrip("\n"),
        )
    except TurnOver as over:
        end("refused", f"Not run. {over.reason}")
        raise
    except SandboxError as error:
        runtime.journal.notify(str(error), "error")
        end("refused", f"Not run. {error}")
    except ToolError as error:
        end("refused" if isinstance(error, ToolRefusal) else "failed", str(error))
    except OSError as error:
        end("failed", f"{error.strerror or error}: {error.filename or call.name}")
    except Exception as error:  # One tool's fault must not cost the turn.
        end("failed", f"The tool failed unexpectedly: {error!r}")
    else:
        end("ok" if done.ok else "failed", done)


async def _gated(runtime: Runtime, call: ToolCall, context: CallContext) -> ToolOutput:
    restored = map_strings(call.arguments, runtime.journal.redactor.restore)
    tool, arguments = runtime.toolbox.parse(call.model_copy(update={"arguments": restored}))
    await runtime.budget.take({"tool_calls": 1})
    state, effect = runtime.state, tool.effect_of(arguments)
    read_only = runtime.mode != "agent" and await tool.can_run_read_only(arguments, context)
    if read_only:
        effect = "session"
    if refusal := gates.draft_gate(effect, state.plan_state):
        raise ToolRefusal(refusal)
    if gates.needs_agent_mode(effect, runtime.mode):
        await switch_mode("agent", "The model wants to make a change.", context)
    if refusal := gates.mode_gate(effect, runtime.mode) or gates.task_gate(
        effect, state.plan_state
    ):
        raise ToolRefusal(refusal)
    work = _between_hooks(
        runtime, tool, arguments, context, changes=effect == "change", read_only=read_only
    )
    # Children are cut off one by one, so that they can go on if the budget is raised.
    return await (work if tool.traits.starts_agents else runtime.budget.timed(work))


async def _between_hooks(
    runtime: Runtime,
    tool: AnyTool,
    arguments: Arguments,
    context: CallContext,
    *,
    changes: bool,
    read_only: bool,
) -> ToolOutput:
    given = arguments.model_dump(mode="json", exclude_unset=True)
    if reason := await hooks.before_tool(runtime, tool, given):
        raise ToolRefusal(f"Not run: the person's hook blocks it. {reason}")
    try:
        done = await _run_permitted(tool, arguments, context, read_only=read_only)
    except ToolRefusal:
        raise
    except ToolError as error:
        done = ToolOutput(str(error), ok=False)
    if done.ok and (path := tool.path_touched(arguments)) is not None:
        runtime.instructions.reach(runtime.guard, context.files.resolve(path))
    return await hooks.after_tool(runtime, tool, given, done, changed=changes)


async def _run_permitted(
    tool: AnyTool, arguments: Arguments, context: CallContext, *, read_only: bool
) -> ToolOutput:
    permission = tool.permission(arguments, context)
    context.grant = await context.guard.permit(context.call, permission, read_only=read_only)
    result = await tool.run(arguments, context)
    if isinstance(result, ProposedChange):
        await context.guard.permit_change(context.call, context.grant, result.diff)
        return result.save()
    return result


def _start(call: ToolCall, group: tuple[str, ...] = ()) -> ToolStarted:
    return ToolStarted(call_id=call.id, name=call.name, arguments=call.arguments, group=group)


def _result(
    call: ToolCall, outcome: CallOutcome, said: str | ToolOutput, seconds: float = 0
) -> ToolFinished:
    done = ToolOutput(said) if isinstance(said, str) else said
    return ToolFinished(
        call_id=call.id,
        name=call.name,
        ok=outcome == "ok",
        outcome=outcome,
        output=clean(done.output),
        seconds=round(seconds, 3),
        change=done.change,
        images=done.images,
        seen={clean(path): digest for path, digest in done.seen.items()},
    )
