"""The keys that change what the pane shows, or that lead out of it."""

import os
from functools import partial
from pathlib import Path

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.quoted_paths import unquoted_path
from pilothouse.core.protocol.changes import Scope, ScopeChoice
from pilothouse.tui.commands.base import require_ready, require_view
from pilothouse.tui.commands.changes.base import require_file
from pilothouse.tui.dialogs.picker import Picker
from pilothouse.tui.dialogs.search_menu import MenuItem
from pilothouse.tui.keymap import Handlers
from pilothouse.tui.panes.changes.page import ChangesPage
from pilothouse.tui.terminal.editor import open_at_line
from pilothouse.tui.ui import SessionUi


class Viewing:
    """The layout, the scope, the editor, the clipboard, and the way on to a commit."""

    def __init__(self, ui: SessionUi, page: ChangesPage) -> None:
        self._ui = ui
        self._page = page
        self.handlers: Handlers = {
            "whole_file": lambda: require_file(page).toggle_whole_file(),
            "side_by_side": self._toggle_side_by_side,
            "file_list": self._toggle_list,
            "scope": self._pick_scope,
            "open_line": self._open_line,
            "copy_lines": self._copy_lines,
            "commit": partial(ui.run_command, "commit"),
            "to_prompt": partial(ui.layout.focus_pane, None),
            "changes_help": self._show_keys,
            "close_changes": partial(ui.layout.maximize, None),
        }

    def _toggle_side_by_side(self) -> None:
        self._page.wants_side_by_side = not self._page.browser.look.is_side_by_side

    def _toggle_list(self) -> None:
        self._page.shows_list = not self._page.shows_list

    def _show_keys(self) -> None:
        self._page.shows_keys = True

    def _pick_scope(self) -> None:
        browser = self._page.browser
        choices = list(browser.choices) or [ScopeChoice(scope=Scope(), title="this session")]
        if tree := require_view(self._ui).comments.reviewed_tree:
            since = Scope(kind="since", checkpoint=tree)
            choices.insert(0, ScopeChoice(scope=since, title="the work since your review"))
        items = [MenuItem(one.title, "", partial(browser.set_scope, one.scope)) for one in choices]
        scopes = [choice.scope for choice in choices]
        chosen = scopes.index(browser.scope) if browser.scope in scopes else 0
        self._ui.show_dialog(Picker("Which changes?", items, chosen=chosen))

    def _open_line(self) -> None:
        reader = require_file(self._page)
        name = reader.versions.file.path
        listing = self._page.browser.listing
        assert listing is not None
        root = os.path.normpath(require_ready(self._ui).folder / listing.root)
        path = Path(root, unquoted_path(name, reader.versions.file.quoted_path))
        if not path.is_file():
            raise UserError(f"{name} is no longer a file. Revert it first, to edit it.")
        try:
            open_at_line(self._ui.layout.app, path, reader.outline.new_line_near(reader.cursor) + 1)
        finally:
            self._page.browser.mark_stale()

    def _copy_lines(self) -> None:
        reader = require_file(self._page)
        if selected := reader.selected_lines():
            side, lines = selected
            self._ui.copy("\n".join(reader.versions.lines(side)[lines.start : lines.stop]))
        else:
            self._ui.copy(reader.versions.file.path)
        reader.range_start = None
