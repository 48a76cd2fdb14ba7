"""Text to screen lines, as pure functions."""
