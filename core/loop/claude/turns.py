"""The events of one agent's turns: a message, a start, a stop and a compaction."""

from typing import Final

from pilothouse.core.base.text import one_line
from pilothouse.core.loop.budget import Budget
from pilothouse.core.loop.claude.answers import HookAnswer
from pilothouse.core.loop.claude.runner import INSIDE_HOOK, HookRunner, SessionHooks
from pilothouse.core.loop.hooks import Hooks
from pilothouse.core.loop.stop_decisions import Decision, Fail, Pass, SendBack
from pilothouse.core.messages.types import Json
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.commands import Compact
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.session.turn_over import TurnOver
from pilothouse.core.settings.claude.hook import ClaudeHook, HookEvent
from pilothouse.core.tools.claude_calls import agent_types
from pilothouse.core.workspace.guard import Guard

STOP_SEND_BACKS: Final = 8


class ClaudeHooks:
    """Claude Code's hooks, for one agent."""

    def __init__(
        self, session: SessionHooks, guard: Guard, own: Hooks, name: str = "", kind: str = ""
    ) -> None:
        """`name` and `kind` are a sub-agent's. `own` records what a hook rewrites."""
        self._types = agent_types(kind) if name else ()
        fields = {"agent_id": name, "agent_type": self._types[0]} if name else {}
        self.runner = HookRunner(session, guard, fields)
        self.own = own
        self._journal = guard.journal
        self._is_inside_hook = INSIDE_HOOK in guard.workspace.shell.env
        self._stop_reason = ""

    def at(self, event: HookEvent, *names: str) -> list[ClaudeHook]:
        """Returns the hooks for an event that is not a call's."""
        return [] if self._is_inside_hook else self.runner.matching(event, names)

    async def on_prompt(self, text: str) -> str:
        """Returns why the person's message is not sent, if it is not."""
        if self._types:
            return ""
        answer = await self.runner.run(self.at("UserPromptSubmit"), {"prompt": text})
        if reason := answer.stop or answer.block:
            return f"A hook blocks the message: {one_line(reason)}"
        self.tell_model(answer)
        return ""

    async def on_subagent_start(self) -> None:
        self.tell_model(await self.notify("SubagentStart", {}, *self._types))

    async def before_compaction(self, wishes: Compact | None) -> str:
        """`wishes` is None unless the person asked. Returns why it must not happen, if so."""
        trigger = "manual" if wishes else "auto"
        fields = {"trigger": trigger, "custom_instructions": wishes.focus if wishes else ""}
        return (await self.runner.run(self.at("PreCompact", trigger), fields)).block

    async def after_compaction(self, wishes: Compact | None, summary: str) -> None:
        trigger = "manual" if wishes else "auto"
        await self.notify("PostCompact", {"trigger": trigger, "compact_summary": summary}, trigger)
        if not self._types:
            self.tell_model(await self.notify("SessionStart", {"source": "compact"}, "compact"))

    async def notify(self, event: HookEvent, fields: Json, *names: str) -> HookAnswer:
        """Runs the hooks of an event that cannot be blocked. An objection goes to the person."""
        answer = await self.runner.run(self.at(event, *names), fields)
        if answer.block:
            self.runner.session.journal.notify(f"A {event} hook says: {answer.block}", "warning")
        return answer

    def tell_model(self, answer: HookAnswer) -> None:
        if answer.context:
            self._journal.queue_note(note("hook_context", text=answer.context))

    def stop_after_batch(self, reason: str) -> None:
        self._stop_reason = self._stop_reason or reason

    def end_turn_if_told_to(self) -> None:
        """Raises `TurnOver` if a hook has said `continue: false`."""
        if reason := self._stop_reason:
            self._stop_reason = ""
            raise TurnOver("unfinished", f"A hook ended the turn: {one_line(reason)}")

    def stop_gate(self, budget: Budget) -> "ClaudeStopGate":
        self._stop_reason = ""  # An interrupted turn may have left one.
        hooks = self.at("SubagentStop", *self._types) if self._types else self.at("Stop")
        return ClaudeStopGate(self, hooks, budget)


class ClaudeStopGate:
    """Lets `Stop` or `SubagentStop` hooks send the model back. They cannot spare it a check."""

    def __init__(self, agent: ClaudeHooks, hooks: list[ClaudeHook], budget: Budget) -> None:
        self._agent = agent
        self._hooks = hooks
        self._budget = budget
        self._send_backs = 0

    async def decide(self) -> Decision:
        if not self._hooks:
            return Pass()
        answer = await self._budget.timed(self._run())
        if answer.stop or not (answer.block or answer.context):
            return Pass()
        if self._send_backs == STOP_SEND_BACKS:
            objection = f"A {self._hooks[0].event} hook still objects: {one_line(answer.block)}"
            return Fail("unfinished", objection) if answer.block else Pass()
        self._send_backs += 1
        reason = "\n".join(filter(None, (answer.block, answer.context)))
        notice = f"A hook sends the model back: {one_line(reason)}"
        return SendBack(note("hook_objects", reason=reason), notice)

    async def _run(self) -> HookAnswer:
        runner = self._agent.runner
        journal = runner.guard.journal
        fields = {
            "stop_hook_active": self._send_backs > 0,
            "last_assistant_message": journal.state.last_words,
        }
        if runner.agent_fields:
            fields["agent_transcript_path"] = str(journal.folder / LOG_NAME)
        async with self._agent.own.as_the_agent({}):
            return await runner.run(self._hooks, fields)
