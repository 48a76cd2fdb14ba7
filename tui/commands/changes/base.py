"""What the groups of the pane's actions share."""

from pilothouse.core.base.errors import UserError
from pilothouse.tui.panes.changes.page import ChangesPage
from pilothouse.tui.panes.changes.reader import Reader


def require_reader(page: ChangesPage) -> Reader:
    reader = page.browser.reader
    if reader is None:
        raise UserError("There is no file here. Choose other changes first.")
    return reader


def require_file(page: ChangesPage) -> Reader:
    """Returns the reader of a real file, and not of the comments that are on none."""
    reader = require_reader(page)
    if not reader.versions.file.path:
        raise UserError("These comments are on no file of the list. Go to a file first.")
    return reader
