"""The log of a session, and the state folded from it.

| Modules | Do |
|---|---|
| `journal`, `log`, `rewind` | Record entries; keep the file; pass over what a rewind set aside |
| `state` | Holds the smaller folds, such as `history`, `file_changes` and `proof_state` |
| `snapshots`, `fold_codec` | Cache a long session's state |
| `questions`, `waiting`, `command_replies` | Ask the person; time that wait; answer a command |
| `store`, `activity`, `listing`, `search` | Find stored sessions |
| `cards`, `titles`, `log_ends`, `peeking` | Show one at a glance, without reading all of it |
| `presence`, `reviver_lock` | Tell which are live |
| `working_folder`, `worktree_record` | Know where a session works |
| `comments`, `places`, `comment_text` | Fold comments; find their lines; word them for the model |
| `report`, `requests`, `plan_report`, `proof_report` | Write the report, with `markdown` |
| `proof_words`, `review_words` | Word verdicts and reviews for every client |
| `forking`, `export`, `replay` | Copy a session, write it out, and play it back |
"""
