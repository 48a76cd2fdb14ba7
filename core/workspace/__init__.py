"""A working tree within a session: its guard, its commands, and views of it.

- `workspace` holds the tree's parts, and runs a command in it. `git` gives git its own rights.
- `guard` grants `permissions`, by the policy and the `rulebook`.
- `jobs` has an agent's running commands, each a `job`. `typed_input` reads what is typed into one.
- `views` runs commands on another version of the tree. `swaps` says how that differs, and
  `view_methods` makes it, if need be as a `tree_copy`.
- `worktree_view` fits commands to a worker's worktree, and `origin` to a session's own.
  `dependencies` picks the ignored files that a worktree needs.
- `relocation`, `python_startup` and `outside_outputs` keep a command in any of those from
  reaching back to the real tree.
"""
