"""Carries out a verdict: asks the person where that is needed, and logs who decided what."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pilothouse.core.base.errors import ToolRefusal, UserError
from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.base import Approval
from pilothouse.core.protocol.plans import Access
from pilothouse.core.protocol.questions import Answer, ToolQuestion
from pilothouse.core.protocol.safety import Judged
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.safety.policy import Policy, Reach, Verdict
from pilothouse.core.safety.sandbox import Confinement, Sandbox
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Asker
from pilothouse.core.system.files import Files
from pilothouse.core.workspace.rulebook import Rulebook


@dataclass(frozen=True)
class CallRef:
    """The call or the check on whose behalf a question is put."""

    id: str
    name: str


@dataclass
class Guard:
    journal: Journal
    questions: Asker
    rulebook: Rulebook
    sandbox: Sandbox
    files: Files
    base: Policy
    """Its level is that of the settings, and it has no rules."""

    @property
    def level(self) -> Approval:
        return self.rulebook.journal.state.approval or self.base.level

    @property
    def policy(self) -> Policy:
        return replace(self.base, level=self.level, rules=self.rulebook.rules)

    async def permit_read(self, call: CallRef, name: str) -> Path:
        path = self.files.resolve(name)
        verdict = self.policy.on_read(path, self.files.as_written(name))
        if verdict.basis:
            await self.enforce(call, self.files.shown(path), verdict)
        return path

    def on_write(self, name: str) -> Verdict:
        return self.policy.on_write(self.files.resolve(name), self.files.as_written(name))

    async def on_command(
        self, command: str, access: Access | None, *, read_only: bool = False
    ) -> tuple[Verdict, Confinement | None]:
        """The verdict, and how the command would be confined."""
        analysis, confined = analyse(command), await self.sandbox.ready() and access != "full"
        may_change = not (read_only or analysis.reads_only)
        reach: Reach
        if analysis.reads_only and not access:
            reach = "read_only"
        elif not confined:
            reach = "full"
        elif access or may_change:
            reach = access or ("git" if analysis.plain_git else "sandboxed")
        else:
            reach = "read_only"
        verdict = self.policy.on_command(analysis, reach)
        if verdict.routine and not await self.sandbox.ready():
            why = "There is no sandbox, so it can do anything that you can."
            verdict = replace(verdict, reason=why)
        git = may_change and analysis.plain_git
        return verdict, Confinement(may_change, git, access == "network") if confined else None

    async def permit_command(
        self,
        call: CallRef,
        command: str,
        access: Access | None,
        *,
        read_only: bool = False,
        approved: Literal["person", "flag"] | None = None,
    ) -> Confinement | None:
        """`approved` says who approved the plan in which this command is a check."""
        verdict, confinement = await self.on_command(command, access, read_only=read_only)
        usual = verdict.routine and confinement == Confinement(writes=True)
        if verdict.effect == "ask" and (approved == "person" or (approved and usual)):
            verdict = Verdict("allow", f"the plan, approved by {approved}")
        grant = access if verdict.routine and await self.sandbox.ready() else None
        await self.enforce(call, command, verdict, grant=grant, sandboxed=confinement is not None)
        return confinement

    async def enforce(
        self,
        call: CallRef,
        subject: str,
        verdict: Verdict,
        *,
        diff: str = "",
        grant: Access | None = None,
        sandboxed: bool = False,
    ) -> None:
        """Returns if the action may go ahead, and else raises `ToolRefusal`."""
        by: Literal["engine", "person", "nobody"] = "engine"
        refusal = f"Not run. {verdict.reason}" if verdict.effect == "deny" else None
        if verdict.effect == "ask":
            answer = await self.questions.ask(_question(call, subject, verdict, diff, grant))
            by, refusal = "person" if answer else "nobody", _refusal(answer, verdict)
            if answer:
                self._remember(answer, verdict, grant)
        self.journal.record(
            Judged(
                call_id=call.id,
                subject=one_line(subject),
                allowed=refusal is None,
                by=by,
                rule=verdict.basis,
                sandboxed=sandboxed,
            )
        )
        if refusal:
            raise ToolRefusal(refusal)

    def _remember(self, answer: Answer, verdict: Verdict, grant: Access | None) -> None:
        rules = {"session": verdict.rules, "always": verdict.rules, "grant": (grant or "",)}
        for rule in rules.get(answer.choice, ()):
            try:
                self.rulebook.add(
                    "allow", rule, "session" if answer.choice == "session" else "project"
                )
            except UserError as error:
                self.journal.notify(f"{error} The rule holds for this session only.", "warning")
                self.rulebook.add("allow", rule, "session")


def _question(
    call: CallRef, subject: str, verdict: Verdict, diff: str, grant: Access | None
) -> ToolQuestion:
    choices = ["once", *(("session", "always") if verdict.rules else ()), "refuse"]
    # Commits come in numbers, so the first choice is the one that does not ask again.
    choices.sort(key=lambda choice: not (choice == "session" and verdict.rules == ("git",)))
    return ToolQuestion(
        choices=(*choices, *(("grant",) if grant else ())),
        name=call.name,
        subject=subject,
        reason=verdict.reason,
        diff=diff,
        rules=verdict.rules,
        access=grant,
    )


def _refusal(answer: Answer | None, verdict: Verdict) -> str | None:
    if answer is None:
        return (
            "Not run: this needs the person's approval, and nobody is there to ask. "
            f"{verdict.reason} Go on without it, and say what was left undone."
        )
    return refused_by_person("this call", answer.text) if answer.choice == "refuse" else None


def refused_by_person(what: str, reason: str) -> str:
    return f"Not run: the person refused {what}." + (f" They said: {reason}" if reason else "")
