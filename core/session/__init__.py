"""The log of a session, and the state folded from it."""
