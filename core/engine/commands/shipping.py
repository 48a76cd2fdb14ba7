"""Runs the commands that commit and push, beside the engine's queue.

- A commit or a push runs only between turns, and a second one is refused while it does.
- `StopShipping` and `Interrupt` stop whatever runs.
- A client that has lent its terminal can send nothing. So a command that comes meanwhile is taken
  to mean that it has gone, and ends the wait for it.

The handlers are imported late, because most sessions never need them.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, assert_never

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import one_line
from pilothouse.core.loop.runner import TurnRunner
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol import shipping
from pilothouse.core.session.command_replies import Work
from pilothouse.core.settings.home import Home
from pilothouse.core.system.git import GitError
from pilothouse.core.system.git_status import own_filter_settings

if TYPE_CHECKING:
    from pilothouse.core.ship.programs import Ran, Repository


class ShipCommands:
    """Takes every `ShipCommand`, and lends git the terminal of the client that sent it."""

    def __init__(
        self,
        runtime: Runtime,
        runner: TurnRunner,
        home: Home,
        tasks: Supervisor,
        on_done: Callable[[], None],
    ) -> None:
        """`on_done` follows each commit or push, which may have changed the branch."""
        self._runtime = runtime
        self._runner = runner
        self._home = home
        self._on_done = on_done
        self._tasks = tasks
        """The dispatcher starts each `SlowShipCommand` here."""
        self._is_writing = False
        self._terminal_result: asyncio.Future[shipping.TerminalReturned] | None = None

    async def stop(self, _command: shipping.StopShipping) -> None:
        await self._tasks.cancel()

    def terminal_returned(self, command: shipping.TerminalReturned) -> None:
        if self._terminal_result is None or self._terminal_result.done():
            raise UserError("Git is no longer waiting for the terminal. See git status.")
        self._terminal_result.set_result(command)

    async def handle(self, command: shipping.SlowShipCommand) -> None:
        self._runner.require_idle()
        if self._terminal_result and not self._terminal_result.done():
            self._terminal_result.cancel()
            raise UserError("An earlier git command never came back from its terminal. Try again.")
        if self._is_writing:
            raise UserError("A commit or a push is under way. Wait for its end.")
        try:
            await self._handle(command)
        except (GitError, OSError) as error:
            raise UserError(
                f"Git failed: {one_line(str(error))}. See that git status works here."
            ) from None

    async def _handle(self, command: shipping.SlowShipCommand) -> None:
        from pilothouse.core.engine.commands.commits import CommitCommands
        from pilothouse.core.engine.commands.pull_requests import PullRequestCommands

        repository = self._repository_for(command)
        is_new = not self._runtime.workspace.had_repository
        if is_new and await own_filter_settings(repository.root, repository.env):
            # Even git status would run them, and the agent may have set them up.
            raise UserError(
                "This new repository sets up filters, which would run outside the sandbox. "
                "Read .git/config, and then resume the session."
            )
        commits = CommitCommands(self._runtime, repository, self._home)
        pull_requests = PullRequestCommands(self._runtime, repository, self._home)
        match command:
            case shipping.DraftCommit():
                await commits.draft(command)
            case shipping.DraftMessage():
                await commits.draft_message(command)
            case shipping.DraftPullRequest():
                await pull_requests.draft(command)
            case shipping.Commit():
                await self._write(partial(commits.commit, command))
            case shipping.OpenPullRequest():
                await self._write(partial(pull_requests.open, command))
            case _:
                assert_never(command)

    async def _write(self, work: Work) -> None:
        self._runtime.journal.require_go_ahead()
        self._is_writing = True
        try:
            await work()
        finally:
            self._is_writing = False
            self._on_done()

    def _repository_for(self, command: shipping.SlowShipCommand) -> "Repository":
        from pilothouse.core.ship.programs import Repository

        workspace = self._runtime.workspace
        root = workspace.files.root
        if not (root / ".git").exists():
            raise UserError("This folder is not in a git repository. Start one with: !git init")
        terminal = None
        if isinstance(command, shipping.Commit | shipping.OpenPullRequest) and command.has_terminal:
            terminal = partial(self._run_in_terminal, command.ticket)
        return Repository(root, workspace.shell.env, terminal)

    async def _run_in_terminal(
        self, ticket: int, argv: Sequence[str], variables: Mapping[str, str], reason: str
    ) -> "Ran":
        from pilothouse.core.ship.programs import Ran

        self._terminal_result = asyncio.get_running_loop().create_future()
        wanted = shipping.TerminalWanted(
            ticket=ticket, argv=tuple(argv), variables=dict(variables), reason=reason
        )
        self._runtime.journal.publish(wanted)
        returned = await self._terminal_result
        return Ran(returned.exit_code, returned.output)
