"""Changes to files as a person reviews them: by scope, by file and by hunk.

- `scopes` says which files differ in a scope. It finds them with `agent_work` or `commits`, and
  `listing` describes them.
- `hunks` compares two versions of a file, and takes hunks out. `showing` does so for a client,
  and `first_page` finds how much of a long file to show at first.
- `reverting` puts hunks, files and tasks back.
- `versions` reads a file's two sides, and `scope_names` reads a scope that a person has typed.

Who changed what is decided in `undo`. A file's *version* here is its state in the checkpoint store.
"""
