"""A session's own git worktree. Sub-agents' worktrees, which do not last, are in `agents`.

| Module | Does |
|---|---|
| `making` | Makes one, and mends or remakes it when its session is resumed |
| `checkout`, `local_files` | Fill it with the origin's files; with its packages and ignored files |
| `uncommitted` | Commits a tree's files without touching it, and compares them with a commit |
| `removal` | Says whether it holds work that has not landed, and removes it |
| `git`, `places` | Run git; say where its parts lie, and who may change them when |

The record is in `session/worktree_record.py`, and `workspace/origin.py` points commands at it.
"""
