"""The commands that need no model, and that leave a running turn alone."""

from collections.abc import Callable

from pilothouse.core.base.atomic import replace_file
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean, one_line
from pilothouse.core.engine.terms import drop_restriction
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol import commands
from pilothouse.core.protocol.entries import ApprovalChanged, ModeChanged, Renamed
from pilothouse.core.protocol.live import ContextShown, FilesFound, RulesListed
from pilothouse.core.session.store import TITLE_NAME
from pilothouse.core.settings.saving import save_settings
from pilothouse.core.system.file_index import FileIndex


class SessionCommands:
    """Changes a session's own settings, and answers questions about it."""

    def __init__(self, runtime: Runtime, publish_ready: Callable[[], None]) -> None:
        self._runtime = runtime
        self._publish_ready = publish_ready
        self._journal = runtime.journal
        self._file_index = FileIndex(runtime.workspace.shell)

    def set_mode(self, command: commands.SetMode) -> None:
        if command.mode != self._journal.state.mode:
            self._journal.record(ModeChanged(mode=command.mode))

    def set_approval(self, command: commands.SetApproval) -> None:
        self._journal.record(ApprovalChanged(approval=command.approval))

    def set_check(self, command: commands.SetCheck) -> None:
        project_check = self._runtime.shared.project_check
        try:
            project_check.choose(
                clean(command.command).strip(), plans_only=command.plans_only or None
            )
        finally:
            if not project_check.is_from_option:
                drop_restriction(self._journal, "check")
            self._publish_ready()  # It holds for this session even if it could not be saved.

    def edit_rules(self, command: commands.EditRules) -> None:
        rulebook = self._runtime.guard.rulebook
        if command.action == "remove":
            rulebook.remove(clean(command.rule))
        elif command.action != "list":
            rulebook.add(command.action, clean(command.rule), "project")
        rows = tuple((rule.effect, str(rule), rule.source) for rule in rulebook.rules)
        self._journal.publish(RulesListed(ticket=command.ticket, rules=rows))

    def rename(self, command: commands.Rename) -> None:
        title = one_line(clean(command.title), 200)
        if not title:
            raise UserError("Give the session a name: /rename NAME")
        renamed = self._journal.record(Renamed(title=title))
        # Also in a file of its own, so that listing sessions need not read their logs.
        try:
            replace_file(self._journal.folder / TITLE_NAME, renamed.title.encode(), new_mode=0o600)
        except OSError as error:
            raise UserError(f"Cannot save the name: {error.strerror}. Free some space.") from None

    def save_theme(self, command: commands.SaveTheme) -> None:
        save_settings(self._runtime.shared.pool.home.settings, {("theme",): command.theme})

    async def find_files(self, command: commands.FindFiles) -> None:
        files = await self._file_index.find(command.query)
        servers = self._runtime.shared.server_mentions
        resources = servers.suggest(command.query) if servers else []
        named = [one for one in resources if command.query and one.startswith(command.query)]
        # Until a server is named, its resources must not push the files out of sight.
        paths = [*resources, *files] if named and ":" in command.query else [*files, *resources]
        self._journal.publish(FilesFound(ticket=command.ticket, paths=tuple(paths)))

    async def show_context(self, command: commands.ShowContext) -> None:
        runtime = self._runtime
        if runtime.router.main:
            await runtime.fit_to(runtime.router.main)
        meter = runtime.window.meter
        parts = meter.parts(runtime.state.history, runtime.system_prompt)
        self._journal.publish(
            ContextShown(
                ticket=command.ticket,
                parts=parts,
                window=meter.window,
                limit=meter.limit,
                compact_at=meter.early_limit,
            )
        )
