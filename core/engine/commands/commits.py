"""What `/commit` asks of the engine: the files, a message, and the commit."""

import asyncio
import math
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean, counted, one_line
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.spending import require_prices
from pilothouse.core.messages.tokens import text_tokens
from pilothouse.core.messages.types import Model, Reply, Request, User
from pilothouse.core.prompts.loader import note, prompt
from pilothouse.core.protocol import shipping
from pilothouse.core.protocol.agents import COMMIT_SPENDER, AgentSpent
from pilothouse.core.protocol.budgets import Amounts
from pilothouse.core.protocol.entries import Starting
from pilothouse.core.protocol.replies import Usage, text_of
from pilothouse.core.protocol.safety import Committed
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.retries import RetryPolicy, stream_with_retries
from pilothouse.core.session.turn_over import TurnOver
from pilothouse.core.settings.home import Home
from pilothouse.core.ship import choosing, kept, messages
from pilothouse.core.ship.committing import NO_IDENTITY, Committer, NewCommit, has_identity, staging
from pilothouse.core.ship.programs import Repository
from pilothouse.core.ship.status import is_rebasing, operation_in_progress
from pilothouse.core.system.repository import common_git_folder

_DRAFTING_SECONDS: Final = 90.0
_LONGEST_DIFF: Final = 40_000
"""In characters. A smaller window allows one for each of its tokens, which fills about a third."""
_MOST_REPLY_TOKENS: Final = 8000
"""The model's thinking counts too."""
_MOST_FILES: Final = 20_000
_HOOK_FILES: Final = (".husky/*", ".githooks/*", ".pre-commit-config.y*ml", "*lefthook*.y*ml")


class CommitCommands:
    """Handles one command about a commit."""

    def __init__(self, runtime: Runtime, repository: Repository, home: Home) -> None:
        self._runtime = runtime
        self._journal = runtime.journal
        self._repository = repository
        self._root = repository.root
        self._store = runtime.workspace.checkpoints.store
        self._home = home

    async def draft(self, command: shipping.DraftCommit) -> None:
        await self._runtime.workspace.recorder.flush()  # So that a stale verdict is known as such.
        state = self._journal.state
        tasks = state.plan_state.tasks
        task = state.plan_state.id_for(command.task) if command.task else ""
        if task and task not in tasks:
            raise UserError(f"{task!r} is no task of the plan. Use /commit or /commit tasks.")
        candidates = await self._candidates(task)
        operation = operation_in_progress(self._root)
        if not candidates and not operation:
            raise UserError("There is nothing to commit. /pr opens a pull request.")

        files = await choosing.rows_for(candidates, self._runtime.workspace, state, operation)
        open_tasks = [id for id in await choosing.uncommitted_tasks(candidates) if id in tasks]
        title = tasks[task].task.title if task else ""
        if open_tasks and not task and state.plan_state.plan:
            title = state.plan_state.plan.title
        branch = await self._repository.ask("branch", "--show-current")
        drafted = shipping.CommitDrafted(
            ticket=command.ticket,
            branch=branch,
            files=tuple(files[:_MOST_FILES]),
            message=await messages.plain_message(self._repository, title, files),
            kept=kept.read_kept(kept.commit_message_file(self._home, self._root, task)),
            task=task,
            tasks={} if operation else {id: tasks[id].task.title for id in open_tasks},
            operation=operation,
            proof=state.proof.latest,
            is_stale=state.proof.is_stale,
            warnings=tuple(await self._warnings(branch, len(files))),
        )
        self._journal.publish(drafted)

    async def draft_message(self, command: shipping.DraftMessage) -> None:
        """A failure is no error, since the person can write the message."""
        message = ""
        try:
            message = await self._ask_for_message(command)
            problem = "" if message else "The model gave no message."
        except ProviderError as error:
            problem = error.headline
        except TimeoutError:
            problem = "The model took too long."
        except (UserError, TurnOver) as error:
            problem = str(error)
        redact = self._journal.redactor.redact
        self._journal.publish(
            shipping.MessageDrafted(
                ticket=command.ticket, message=redact(message), problem=redact(clean(problem))
            )
        )

    async def commit(self, command: shipping.Commit) -> None:
        if self._journal.redactor.spans(command.message):
            raise UserError("The message holds a secret. Take it out first.")
        choices = choosing.resolve(await self._candidates(command.task), command.files)
        announce = partial(self._announce, command)
        committer = Committer(self._repository, self._store, choices, announce)
        await committer.commit(clean(command.message))

    async def _candidates(self, task: str) -> list[choosing.Candidate]:
        state = self._journal.state
        return await choosing.find_candidates(self._repository, self._store, state, task)

    async def _warnings(self, branch: str, file_count: int) -> list[str]:
        warnings = []
        if file_count > _MOST_FILES:
            warnings.append(f"Of {file_count:,} changed files, {_MOST_FILES:,} are listed.")
        if not await has_identity(self._repository):
            warnings.append(NO_IDENTITY)
        if is_rebasing(self._root):
            warnings.append("A rebase is in progress, and this commit would become part of it.")
        elif not branch:
            warnings.append("HEAD is detached, so this commit would be on no branch.")
        hooks_folder = await self._repository.ask("config", "core.hooksPath")
        if hooks := ", ".join(self._changed_hooks(hooks_folder)):
            warnings.append(f"The agent changed {hooks}. Hooks run outside the sandbox.")
        elif not self._runtime.workspace.had_repository and (hooks_folder or self._has_hooks()):
            warnings.append("This new repository has hooks. They run outside the sandbox.")
        return warnings

    def _has_hooks(self) -> bool:
        hooks = (common_git_folder(self._root) / "hooks").glob("*")
        return any(hook.suffix != ".sample" for hook in hooks)

    def _changed_hooks(self, hooks_folder: str) -> Iterator[str]:
        patterns = [*_HOOK_FILES, f"{hooks_folder.removeprefix('./').rstrip('/')}/*"]
        state = self._journal.state
        judged = [file.path for file in state.proof.latest.files] if state.proof.latest else []
        for path in dict.fromkeys([*state.changed_files, *judged]):
            if not path.startswith("/") and any(fnmatchcase(path, each) for each in patterns):
                yield path

    async def _ask_for_message(self, command: shipping.DraftMessage) -> str:
        runtime = self._runtime
        if runtime.router.main is None:
            raise UserError("No model is set.")
        if not command.files:
            raise UserError("No file is chosen.")
        model = runtime.router.roles.get("summary", runtime.router.current)
        choices = choosing.resolve(await self._candidates(command.task), command.files)
        purpose = messages.purpose_of(runtime.state, command.task, choices)
        async with asyncio.timeout(_DRAFTING_SECONDS):
            size = await runtime.window.size_for(model)
            async with staging(self._repository, self._store, choices) as staged:
                room = min(_LONGEST_DIFF, size)
                brief = await messages.drafting_brief(staged, purpose, self._may_read, room)
            request = Request(
                prompt("commit_message"),
                [User(self._journal.redactor.redact(brief))],
                reply_room=min(_MOST_REPLY_TOKENS, size // 4),
                thinks_briefly=True,
            )
            reply = await self._send(model, request, text_tokens(brief))
        return messages.message_in(text_of(reply.parts)) if reply.stop == "end" else ""

    async def _send(self, model: Model, request: Request, tokens: int) -> Reply:
        """A budget that is short is not asked about, since the question would wait unseen."""
        budget = self._runtime.budget
        guess = Usage(input_tokens=tokens)
        await require_prices([model], self._runtime.window, budget.limits)
        for resource, amount in _amounts(model, guess).items():
            if budget.used.get(resource, 0) + amount > budget.limits.get(resource, math.inf):
                raise UserError("The budget has too little left.")
        self._journal.record_intent(Starting(work="summary", subject=model.name))
        reply = await stream_with_retries(model, request, RetryPolicy(2))
        usage = reply.usage or guess
        budget.add(_amounts(model, usage))
        spent = AgentSpent(agent=COMMIT_SPENDER, usage=usage, cost_usd=model.cost(usage))
        self._journal.record(spent)
        return reply

    def _may_read(self, name: str) -> bool:
        path = self._root / name
        return self._runtime.guard.policy.judge_read(path, path).effect == "allow"

    def _announce(self, command: shipping.Commit, made: NewCommit) -> None:
        journal = self._journal
        subject = one_line(clean(made.subject), 200)
        warnings = " ".join(made.warnings)
        kept.forget(kept.commit_message_file(self._home, self._root, command.task))
        journal.record(Committed(commit=made.id, subject=subject))
        paths = one_line(", ".join(made.paths), 1000)
        journal.queue_note(
            note("committed", commit=made.id, subject=subject, paths=paths, warnings=warnings)
        )
        summary = f"Committed {counted(len(made.paths), 'file')} as {made.id}: {subject}"
        journal.notify(summary)
        if warnings:
            journal.notify(warnings, "warning")
        journal.publish(shipping.Shipped(ticket=command.ticket, summary=summary))


def _amounts(model: Model, usage: Usage) -> Amounts:
    return {"tokens": usage.input_tokens + usage.output_tokens, "cost": model.cost(usage) or 0.0}
