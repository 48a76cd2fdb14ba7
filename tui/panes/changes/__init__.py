"""The Changes pane, where the person reads a diff, comments on it and reverts parts of it.

From the outside in:

- `pane.py` is what the layout holds. It loads the rest when it is first opened.
- `page.py` puts the parts on the screen, and says which of them the mouse is on.
- `browser.py` asks the engine for the files, keeps them up to date, and knows which is chosen.
- `reader.py` is one open file: its rows (`outline.py`), what hangs under them (`notes.py`), how
  they look (`painter.py`), and which of them are in view (`viewport.py`).

Nothing here changes a file or a comment. The keys that do are in `commands/changes`.
"""
