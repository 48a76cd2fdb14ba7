"""Where settings live and how they are read."""
