"""Files, processes, git, search and checkpoints. It knows no session."""
