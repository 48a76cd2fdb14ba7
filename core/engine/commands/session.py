"""The commands that need no model, and that leave a running turn alone."""

from pilothouse.core.base.atomic import replace_file
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean, one_line
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.window import measure_window
from pilothouse.core.protocol import commands
from pilothouse.core.protocol.entries import MessagesReturned, Renamed
from pilothouse.core.protocol.live import ContextShown, FilesFound, RulesListed
from pilothouse.core.session.store import TITLE_NAME
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.saving import save_settings
from pilothouse.core.system.file_index import FileIndex


class SessionCommands:
    def __init__(self, runtime: Runtime, home: Home) -> None:
        self._runtime, self._journal, self._home = runtime, runtime.journal, home
        self._files = FileIndex(runtime.workspace.shell)

    def edit_rules(self, command: commands.EditRules) -> None:
        rulebook = self._runtime.guard.rulebook
        if command.action == "remove":
            rulebook.remove(clean(command.rule))
        elif command.action != "list":
            rulebook.add(command.action, clean(command.rule), "project")
        rows = tuple((rule.effect, str(rule), rule.source) for rule in rulebook.rules)
        self._journal.publish(RulesListed(rules=rows))

    def take_back(self) -> None:
        if texts := (*self._runtime.state.queued, *self._runtime.state.follow_ups):
            self._journal.record(MessagesReturned(texts=texts))

    def rename(self, title: str) -> None:
        if not (title := one_line(clean(title), 200)):
            raise UserError("Give the session a name: /rename NAME")
        title = self._journal.record(Renamed(title=title)).title
        try:
            replace_file(self._journal.folder / TITLE_NAME, title.encode(), new_mode=0o600)
        except OSError as error:
            raise UserError(f"Cannot save the name: {error.strerror}. Free some space.") from None

    def save_theme(self, theme: str) -> None:
        save_settings(self._home.settings, {("theme",): theme})

    async def find_files(self, command: commands.FindFiles) -> None:
        paths = await self._files.find(command.query)
        self._journal.publish(FilesFound(ticket=command.ticket, paths=tuple(paths)))

    async def show_context(self, ticket: int) -> None:
        runtime, meter = self._runtime, self._runtime.meter
        if runtime.model:
            await measure_window(runtime, runtime.model)
        parts = meter.parts(runtime.state.history, runtime.system)
        self._journal.publish(
            ContextShown(ticket=ticket, parts=parts, window=meter.window, limit=meter.limit)
        )
