"""Carries out a verdict: asks the person where that is needed, and logs who decided what.

The policy, in `safety`, decides and asks nobody. The guard is the only part that acts on it.
Each `permit…` method returns if the action may go ahead, and raises `ToolRefusal` if not.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, assert_never

from pilothouse.core.base.errors import ToolRefusal, UserError
from pilothouse.core.base.text import one_line
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.protocol.base import Approval
from pilothouse.core.protocol.calls import joined_diffs
from pilothouse.core.protocol.plans import Access
from pilothouse.core.protocol.questions import Answer, ToolQuestion
from pilothouse.core.protocol.safety import Judged
from pilothouse.core.safety.analysis import Analysis, analyse
from pilothouse.core.safety.destructive import git_calls
from pilothouse.core.safety.forecast.effects import Forecast
from pilothouse.core.safety.git.grants import GitGrant, grant_for
from pilothouse.core.safety.git.kinds import may_run_hooks_remotely
from pilothouse.core.safety.layout import Confinement
from pilothouse.core.safety.losses import Loss, endangered, loss_of
from pilothouse.core.safety.policy import Policy, Reach, Verdict
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Asker
from pilothouse.core.system.files import Files
from pilothouse.core.system.generated import is_generated_name
from pilothouse.core.workspace.permissions import (
    CallOutsideTool,
    ChangeFile,
    ChangeFiles,
    Grant,
    Permission,
    ReadPath,
    RunCommand,
    SearchWeb,
    TypeIntoJob,
)
from pilothouse.core.workspace.rulebook import Rulebook
from pilothouse.core.workspace.typed_input import analyse_input, reach_of
from pilothouse.core.workspace.workspace import Workspace

Approver = Literal["person", "flag"] | None
"""Who approved a check's command. A flag stands only for ordinary commands in the sandbox."""


class CallRef(NamedTuple):
    """The call or the check on whose behalf a question is put."""

    id: str
    name: str


@dataclass(frozen=True)
class Guard:
    """Applies a session's rules to what one agent does in one tree."""

    journal: Journal
    questions: Asker
    rulebook: Rulebook
    workspace: Workspace
    base_policy: Policy
    """Its level is that of the settings, and it has no rules."""
    doubt: str = ""
    """For one call: why the person must be asked, even if the policy would allow it."""
    before_asking: Callable[[], Awaitable[None]] | None = None
    """For one call. It may raise `ToolRefusal`, and so spare the person the question."""

    @property
    def files(self) -> Files:
        return self.workspace.files

    @property
    def level(self) -> Approval:
        # The rulebook's journal is the session's, also for a sub-agent.
        return self.rulebook.journal.state.approval or self.base_policy.level

    @property
    def policy(self) -> Policy:
        """Take it anew for each verdict: the person may add a rule or a hook at any moment."""
        find_hooks = cache(self.workspace.layout.hook_paths)
        return replace(
            self.base_policy, level=self.level, rules=self.rulebook.rules, find_hooks=find_hooks
        )

    async def permit(
        self, call: CallRef, permission: Permission | None, *, read_only: bool = False
    ) -> Grant:
        """With `read_only`, a command is confined so that it can change nothing."""
        match permission:
            case None:
                return Grant()
            case ReadPath(name):
                return Grant(path=await self._permit_read(call, name))
            case ChangeFile():
                return await self._permit_preparing(call, permission)
            case ChangeFiles(changes):
                parts = [await self._permit_preparing(call, change) for change in changes]
                return Grant(parts=tuple(parts))
            case RunCommand(command, access):
                confinement = await self.permit_command(call, command, access, read_only=read_only)
                if confinement and read_only and not analyse(command).reads_only:
                    confinement = replace(confinement, discards_writes=True)
                return Grant(confinement=confinement)
            case TypeIntoJob():
                await self._permit_typing(call, permission)
                return Grant(confinement=permission.confinement)
            case SearchWeb(query):
                await self._enforce(call, query, self.policy.judge_search())
                return Grant()
            case CallOutsideTool(full_name, names, subject):
                await self._enforce(call, subject, self.policy.judge_mcp_call(full_name, names))
                return Grant()
            case _:
                assert_never(permission)

    async def permit_change(self, call: CallRef, grant: Grant, diffs: dict[Path, str]) -> None:
        """The second half of a `ChangeFile`. Files with the same verdict share one question."""
        by_verdict: dict[Verdict, dict[str, str]] = {}
        for part in grant.parts or (grant,):
            assert part.path is not None and part.write_verdict is not None
            if part.path in diffs:
                name = self.files.display_path(part.path)
                by_verdict.setdefault(part.write_verdict, {})[name] = diffs[part.path]
        for verdict, by_name in by_verdict.items():
            await self._enforce(call, ", ".join(by_name), verdict, diff=joined_diffs(by_name))

    async def permit_tool(
        self, call: CallRef, subject: str, verdict: Verdict | None = None
    ) -> None:
        """Acts on a rule for the tool as a whole, and on `doubt`."""
        if verdict or self.doubt:
            await self._enforce(call, subject, verdict or Verdict("allow", ""))

    async def permit_fetch(
        self, call: CallRef, url: str, host: str, port: int, *, private: bool
    ) -> None:
        await self._enforce(call, url, self.policy.judge_fetch(host, port, private=private))

    async def permit_command(
        self,
        call: CallRef,
        command: str,
        access: Access | None,
        *,
        read_only: bool = False,
        approved: Approver = None,
    ) -> Confinement | None:
        """`approved` says who approved the plan in which this command is a check."""
        verdict, confinement = await self.judge_command(command, access, read_only=read_only)
        if view := self.workspace.worktree_view:
            view.require_own_tree(command, confinement)
        origin = self.workspace.origin
        if origin and origin.is_still_named_in(command):
            raise ToolRefusal(prompt("notes/worktree_wrong_path", project=origin.root))
        # A person has seen the command. A flag was set before there was one to see.
        is_ordinary = verdict.routine and confinement == Confinement(writes=True)
        plan_allows = approved == "person" or (approved == "flag" and is_ordinary)
        # Nobody who approved the command has seen what it would now destroy.
        if verdict.effect == "ask" and plan_allows and not verdict.loses_files:
            verdict = Verdict("allow", f"the plan, approved by {approved}")
        uses_access = confinement is None or confinement.network
        can_grant = verdict.routine and uses_access and await self.workspace.sandbox.ready()
        grantable = access if can_grant else None
        sandboxed = confinement is not None
        await self._enforce(call, command, verdict, grantable=grantable, sandboxed=sandboxed)
        if confinement and confinement.git:
            self.workspace.known_hooks.accept(confinement.git.hooks)
        return confinement

    def judge_write(self, name: str) -> Verdict:
        return self.policy.judge_write(self.files.resolve(name), self.files.absolute(name))

    async def judge_command(
        self, command: str, access: Access | None, *, read_only: bool = False
    ) -> tuple[Verdict, Confinement | None]:
        """Returns the verdict on a command, and how it would be confined."""
        command = self.workspace.in_own_paths(command)
        analysis = analyse(command)
        cwd = self.workspace.shell.cwd
        foreseen = await self._forecast(command, cwd)
        has_sandbox = await self.workspace.sandbox.ready()
        confinement = None
        if has_sandbox and access != "full":
            may_change = not (read_only or analysis.reads_only)
            git = self._git_grant(analysis, foreseen, cwd) if may_change else None
            # Git gets the network for itself, so a line with nothing else on it needs none.
            needs_network = access == "network" and not _only_git_needs_network(analysis, git)
            confinement = Confinement(may_change, git, needs_network)
        reach = _reach(analysis, access, confinement)
        losses = await self._losses(foreseen, confinement)
        git = confinement.git if confinement else None
        verdict = self.policy.judge_command(analysis, reach, foreseen, losses, git)
        if confinement and git and verdict.withholds_credentials:
            confinement = replace(confinement, git=replace(git, credentials=False))
        if verdict.routine and not has_sandbox:
            reason = "There is no sandbox, so it can do anything that you can."
            verdict = replace(verdict, reason=reason)
        return verdict, confinement

    async def judge_typing(self, typing: TypeIntoJob) -> Verdict:
        """Returns the verdict on input for a job."""
        cwd = self.files.absolute(str(typing.folder or self.workspace.shell.cwd))
        foreseen = await self._forecast(self.workspace.in_own_paths(typing.text), cwd)
        losses = await self._losses(foreseen, typing.confinement)
        policy = replace(self.policy, places=replace(self.base_policy.places, cwd=cwd))
        analysis = analyse_input(typing)
        git = None
        if typing.confinement and typing.confinement.git:
            git = self._git_grant(analysis, foreseen, cwd)
        if git:
            # What reads it may be no shell, so a rule for git cannot be enough.
            analysis = replace(analysis, understood=False)
        return policy.judge_command(analysis, reach_of(typing), foreseen, losses, git)

    async def _permit_typing(self, call: CallRef, typing: TypeIntoJob) -> None:
        verdict = await self.judge_typing(typing)
        reason = f"This is input for `{one_line(typing.job_command, 80)}`. {verdict.reason}"
        await self._enforce(
            call,
            typing.text or "(a key)",
            replace(verdict, reason=reason),
            sandboxed=typing.confinement is not None,
        )

    async def _forecast(self, command: str, cwd: Path) -> Forecast:
        from pilothouse.core.safety.forecast.flow import forecast  # Start-up does not need it.

        home = self.workspace.layout.home
        return await asyncio.to_thread(forecast, command, cwd, home, self.workspace.shell.env)

    def _git_grant(self, analysis: Analysis, foreseen: Forecast, cwd: Path) -> GitGrant | None:
        layout = self.workspace.layout
        calls = git_calls(foreseen, cwd)
        open_folders = (layout.root, *layout.extra_paths, *layout.temporary, *layout.caches)
        grant = grant_for(analysis.parts, calls, open_folders, layout.home)
        if grant and any(may_run_hooks_remotely(part.command) for part in grant.parts):
            hooks = layout.hook_state()
            changed = hooks - self.workspace.known_hooks.accepted
            return replace(grant, hooks=hooks, changed_hooks=changed)
        return grant

    async def _losses(self, foreseen: Forecast, confinement: Confinement | None) -> list[Loss]:
        """Returns what a command would destroy for good: outside the root, and then inside it."""
        if not foreseen.targets:
            return []
        policy = self.policy
        checkpoints = self.workspace.checkpoints
        found = await asyncio.to_thread(endangered, foreseen, self.workspace.layout, confinement)
        at_stake = {path: each for path, each in found.items() if not policy.allows_losing(path)}
        inside = {
            path: each for path, each in at_stake.items() if path.is_relative_to(self.files.root)
        }
        outside = {path: each for path, each in at_stake.items() if path not in inside}
        losses = []
        if files := await checkpoints.not_covered(outside):
            losses.append(loss_of(files, outside))
        files = await checkpoints.not_covered(inside)
        if files and checkpoints.off_reason:
            # What git ignores is not known then, so a build folder is told by its name alone.
            files = await checkpoints.not_covered(
                p for p in inside if not is_generated_name(p.name)
            )
        if files:
            losses.append(loss_of(files, inside, checkpoints.problem))
        return losses

    async def _permit_read(self, call: CallRef, name: str) -> Path:
        path = self.files.resolve(name)
        verdict = self.policy.judge_models_read(path, self.files.absolute(name))
        if verdict.basis:  # An ordinary read has none, and is not worth an entry in the log.
            await self._enforce(call, self.files.display_path(path), verdict)
        return path

    async def _permit_preparing(self, call: CallRef, change: ChangeFile) -> Grant:
        path = self.files.resolve(change.name)
        verdict = self.judge_write(change.name)
        if verdict.effect == "deny":
            await self._enforce(call, self.files.display_path(path), verdict)
        if change.must_exist or path.exists():
            # A diff, or the lines nearest to a failed match, would show what is in it.
            await self._permit_read(call, change.name)
        return Grant(path=path, write_verdict=verdict)

    async def _enforce(
        self,
        call: CallRef,
        subject: str,
        verdict: Verdict,
        *,
        diff: str = "",
        grantable: Access | None = None,
        sandboxed: bool = False,
    ) -> None:
        """`grantable` is an access that the person may give to every command in the project."""
        by: Literal["engine", "person", "nobody"] = "engine"
        refusal = None
        if self.doubt and verdict.effect != "deny":
            # No rule is offered, since none would keep the question from coming again.
            verdict = Verdict("ask", "a hook or a rule", f"{self.doubt} {verdict.reason}".strip())
            grantable = None
        if verdict.effect == "deny":
            refusal = f"Not run. {verdict.reason}"
        elif verdict.effect == "ask":
            if self.before_asking:
                await self.before_asking()
            answer = await self.questions.ask(_question(call, subject, verdict, diff, grantable))
            by = "person" if answer else "nobody"
            refusal = _refusal(answer, verdict)
            if answer:
                self._remember(answer, verdict, grantable)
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

    def _remember(self, answer: Answer, verdict: Verdict, grantable: Access | None) -> None:
        if answer.choice == "session":
            for rule in verdict.rules:
                self.rulebook.add("allow", rule, "session")
        elif answer.choice == "always":
            for rule in verdict.rules:
                self._allow_in_project(rule)
        elif answer.choice == "grant" and grantable:
            self._allow_in_project(grantable)

    def _allow_in_project(self, rule: str) -> None:
        try:
            self.rulebook.add("allow", rule, "project")
        except UserError as error:
            self.journal.notify(f"{error} The rule holds for this session only.", "warning")
            self.rulebook.add("allow", rule, "session")


def _only_git_needs_network(analysis: Analysis, git: GitGrant | None) -> bool:
    if git is None or not git.of_kind("remote") or not analysis.understood:
        return False
    git_parts = [each.part for each in git.parts]
    return all(part in git_parts for part in analysis.changing_parts)


def _reach(analysis: Analysis, access: Access | None, confinement: Confinement | None) -> Reach:
    if confinement is None:
        return "read_only" if analysis.is_harmless_anywhere and not access else "full"
    if confinement.network:
        return "network"
    return "sandboxed" if confinement.writes else "read_only"


def _question(
    call: CallRef, subject: str, verdict: Verdict, diff: str, grantable: Access | None
) -> ToolQuestion:
    if verdict.rules in (("git",), ("no_checkpoints",)):
        # Commits and edits come in numbers, so the first choice is the one that does not ask again.
        choices = ["session", "once", "always", "refuse"]
    elif verdict.rules:
        choices = ["once", "session", "always", "refuse"]
    else:
        choices = ["once", "refuse"]
    if grantable:
        choices.append("grant")
    return ToolQuestion(
        choices=tuple(choices),
        name=call.name,
        subject=subject,
        reason=verdict.reason,
        diff=diff,
        rules=verdict.rules,
        access=grantable,
    )


def _refusal(answer: Answer | None, verdict: Verdict) -> str | None:
    if answer is None:
        return (
            "Not run: this needs the person's approval, and nobody is there to ask. "
            f"{verdict.reason} Go on without it, and say what was left undone."
        )
    if answer.choice == "refuse":
        return refused_by_person("this call", answer.text)
    return None


def refused_by_person(what: str, reason: str) -> str:
    """Returns what the model is told of a refusal."""
    text = f"Not run: the person refused {what}."
    return f"{text} They said: {reason}" if reason else text
