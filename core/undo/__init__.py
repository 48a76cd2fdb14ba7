"""What the agent did to the files, and putting that back.

- `recorder` logs each change. `witness` gathers the facts from which `authorship` decides whose it
  is, and `activity` is what the sessions in one tree tell each other.
- `changes` sums up the log for each file.
- `restorations` works out an undo or a redo, and `restoring` carries it out. `moves` finds the
  files that may be the only copy of something.
- `transaction` writes files all or not at all, and `recovery` clears up one that a crash cut off.
  `standby` does that at once, for a landing.
- `file_states` reads, writes and merges single files for all of these.
"""
