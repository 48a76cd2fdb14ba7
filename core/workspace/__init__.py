"""A working tree within a session: its guard, its rules and its background jobs."""
