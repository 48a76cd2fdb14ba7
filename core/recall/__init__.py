"""Search over everything that a session has seen."""
