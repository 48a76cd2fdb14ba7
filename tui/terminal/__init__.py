"""What lies outside the screen: the terminal itself, the desktop and other programs.

- In: `early_input.py` reads until Textual has loaded, and `plain_pastes.py` finds unmarked pastes.
- Out: `writer.py` writes.
- `internals.py` fits those into Textual, and writes rows without waiting for its next frame.
- `editor.py`, `handover.py` and `job_control.py` lend the terminal to an editor, to a program that
  prompts, and to the shell.
- `clipboard.py` reads the clipboard. `desktop.py` writes it, and sends notifications.
"""
