"""Commits the work and opens pull requests, on the person's word and with their own git.

- A commit: `status` lists what is uncommitted, `portions` finds the agent's lines in it, and
  `choosing` offers them. `messages` has the text, and `committing` makes the commit.
- A pull request: `branch` finds the commits and pushes them, `pull_request` has the text, and
  `github` opens it.
- For both, `programs` runs git and gh, and `kept` keeps the text that the person has edited.
"""
