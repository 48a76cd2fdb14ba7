"""Decides what a call may do without asking, and confines commands. It asks nobody itself.

- `shell_syntax`, `wrappers` and `analysis` take a command apart. `read_only`, `inquiries`,
  `destructive` and `secrets` classify what they find, and `git` does so for git's commands.
- `forecast` follows a command to the files that it changes, for `writes` and `losses`.
- `policy` weighs all that with the user's `rules` into a verdict, which may offer `suggestions`.
- `layout` works out a command's `mounts`, with `toolchains`, `tool_settings` and `stand_in`.
- `sandbox` runs it in them, through `seatbelt` or `bubblewrap`. That one is helped by
  `host_sockets`, `privileges`, and the scripts `cover_sockets` and `mount_overlays`.
- `denials` tells the model afterwards what the sandbox blocked.
"""
