"""Finds, starts and talks to an engine in another process."""
