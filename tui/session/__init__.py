"""The sessions that are open in the workbench.

- Once for the window: `switcher.py` holds them all, with `shelf.py` and `waiting_count.py`.
- Once for each: `open_session.py` puts together `screen.py`, `keyboard.py` and `controller.py`.
- `outbox.py`, `receipts.py`, `returned_messages.py` and `recovery.py` see that no text is lost.
"""
