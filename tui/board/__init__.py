"""The board: many sessions on one screen, each shown from its card.

`board.py` follows the cards and reaches the sessions, and lasts as long as the window. `rows.py`
has their order and the cursor. `screen.py` is made each time the board is shown, and takes the
keys. `canvas.py` paints what `table.py`, `bars.py` and `peek.py` draw. `composer.py` is the box for
a message, and `question.py` shows a session's question in the workbench's own dialog.
"""
