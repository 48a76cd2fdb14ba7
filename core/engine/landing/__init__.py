"""Landing: bringing a worktree session's work into the tree that it came from, its *origin*.

| Module | Does |
|---|---|
| `land` | The whole of a landing, and its rules |
| `hand_back`, `undo` | Gives a failed one to its session; takes a finished one back |
| `site` | Opens the session and its origin for one of those three, under the origin's lock |
| `merge` | The three-way merge of files, in memory |
| `proving` | Chooses the checks, and runs the verifier on the merged files |
| `landed_checks` | The checks of earlier landings, which later ones must pass too |
| `applying`, `history` | Writes files and moves the base in one step; what an undo needs |
| `outcome` | What came of it, and the words for that |
"""
