"""Decides what a call may do without asking, and confines commands. It asks nobody itself.

`shell_syntax`, `wrappers` and `analysis` take a command apart. `read_only`, `destructive` and
`secrets` classify what they find, and `policy` weighs that with the user's `rules` into a verdict.
`forecast` follows it to the files that it changes, for `writes` and `losses`.
`sandbox` runs a command with the mounts of `layout`, through `bubblewrap` or `seatbelt`.
"""
