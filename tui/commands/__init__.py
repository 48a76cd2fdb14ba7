"""What the person can tell the workbench: slash commands, the actions of keys, and messages.

- `submission.py` decides what text from the prompt is, and `pasting.py` what a paste is.
- `actions.py` runs the keymap's actions, and `changes` those of the Changes pane.
- `slash.py` has the table of slash commands, from which `help.py` and `completion.py` list them.
  `parsing.py` reads the words of those that editors have too.
- Each other module but `base.py` holds a few slash commands, in its `COMMANDS`.
"""
