"""Runs checks and gives their verdicts, moves tasks, and drafts plans.

- `runner` runs a check and records it. `execution` reads its tests' results, and `fingerprint`
  tells whether an earlier result still holds.
- `verifier` makes the runs that a verdict needs, with `side_runs` for other versions of the tree.
  `obligations` and `project_check` say which checks, and `installed` whether one can run here.
- `change` is what a verdict is about, from the agent's work. `git_change` has it from a commit.
- `transitions` moves a task, and `drafting` makes the next version of the plan.
- `progress` and `shown_tests` are only for the person to see.

What counts as proof is decided in `proof`.
"""
