"""What `/pr` asks of the engine: the text, and then the push and the pull request."""

import asyncio
from typing import Final, Literal

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol import shipping
from pilothouse.core.session.report import write_report
from pilothouse.core.session.rewind import stored_entries
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.settings.home import Home
from pilothouse.core.ship import github, kept, pull_request
from pilothouse.core.ship.branch import branch_name_for, find_branch, push, start_branch
from pilothouse.core.ship.programs import Repository
from pilothouse.core.ship.status import dirty_files

_PARTLY_COMMITTED: Final = (
    "> This report is about a working tree that also had changes which are not in these commits."
)


class PullRequestCommands:
    """Handles one command about a pull request."""

    def __init__(self, runtime: Runtime, repository: Repository, home: Home) -> None:
        self._journal = runtime.journal
        self._workspace = runtime.workspace
        self._repository = repository
        self._home = home

    async def draft(self, command: shipping.DraftPullRequest) -> None:
        repository = self._repository
        redactor = self._journal.redactor
        user_home = self._workspace.layout.home
        branch = await find_branch(repository, command.base.strip())
        warnings = await pull_request.warnings_for(repository, branch, redactor, user_home)
        action: Literal["open", "push", "copy"] = "copy"
        outlook = github.Outlook(obstacle="There is no remote")
        if branch.remote:
            outlook = await github.look_ahead(repository, has_branch=bool(branch.name))
            action = "push" if outlook.existing or outlook.obstacle else "open"
        if outlook.obstacle:
            warnings.insert(0, f"{outlook.obstacle}, so the text is for you to copy.")

        plan = self._journal.state.plan_state.plan
        title = redactor.redact(pull_request.title_for(branch, plan.title if plan else ""))
        body = pull_request.body_for(branch, await self._report(), repository.root, user_home)
        drafted = shipping.PullRequestDrafted(
            ticket=command.ticket,
            title=title,
            body=redactor.redact(body),
            kept=kept.read_kept(kept.pull_request_file(self._home, repository.root)),
            action=action,
            branch=branch.name or branch_name_for(title),
            is_new_branch=not branch.name,
            base=branch.base,
            remote=branch.remote,
            head=branch.head,
            commit_count=len(branch.subjects),
            existing=outlook.existing,
            warnings=tuple(warnings),
        )
        self._journal.publish(drafted)

    async def open(self, command: shipping.OpenPullRequest) -> None:
        repository = self._repository
        pull_request.require_publishable(command, self._journal.redactor)
        branch = await find_branch(repository, command.base)
        if not branch.remote:
            raise UserError("There is no remote. Add one with git remote add, or copy the text.")
        if branch.head != command.head or branch.name not in ("", command.branch):
            raise UserError("The branch has changed since this was drafted. Run /pr again.")
        if not branch.name:
            earlier_file = kept.pull_request_file(self._home, repository.root)
            await start_branch(repository, branch, command.branch)
            kept.move(earlier_file, kept.pull_request_file(self._home, repository.root))
            self._journal.notify(f"You are now on a new branch, {command.branch}.")

        await push(repository, branch.remote, command.branch)
        outlook = await github.look_ahead(repository, has_branch=True)
        if outlook.obstacle:
            ending = f"{outlook.obstacle}, so open the pull request yourself."
        elif outlook.existing:
            ending = f"Its pull request keeps its own text: {outlook.existing}"
        else:
            ending = await self._create(command)
        summary = clean(f"Pushed {command.branch} to {branch.remote}. {ending}")
        self._journal.notify(summary)
        self._journal.queue_note(note("pushed", branch=command.branch, summary=summary))
        self._journal.publish(
            shipping.Shipped(
                ticket=command.ticket, summary=summary, is_left_to_person=bool(outlook.obstacle)
            )
        )

    async def _create(self, command: shipping.OpenPullRequest) -> str:
        address, is_new = await github.create(self._repository, command)
        if not is_new:
            return f"Its pull request keeps its own text: {address}"
        kept.forget(kept.pull_request_file(self._home, self._repository.root))
        return f"Opened {address}"

    async def _report(self) -> str:
        """Returns "" if the session has changed nothing, so that its report would say nothing."""
        if not self._journal.state.file_changes.changes:
            return ""
        await self._workspace.recorder.flush()  # So that a stale verdict is known as such.
        log = self._journal.folder / LOG_NAME
        report = await asyncio.to_thread(write_report, stored_entries(log))
        if await dirty_files(self._repository):
            return f"{_PARTLY_COMMITTED}\n\n{report}"
        return report
