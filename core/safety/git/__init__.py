"""What git commands do, and what the sandbox gives them. `workspace/git` runs them.

- `command_line` takes one apart, `kinds` says what it needs, and `grants` what it is approved for.
- `folders` and `tree_hooks` find what could make git run a program, so that it can be closed.
  `config_files` reads git's settings for that, and `config_keys` lists the harmless ones.
- `inspection` takes out what a command has planted all the same, and `troubles` explains a failure.
"""
