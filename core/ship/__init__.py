"""Commits the work and opens pull requests, on the person's word and with their own git."""
