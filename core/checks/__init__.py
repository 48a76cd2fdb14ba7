"""Runs checks and gives their verdicts, moves tasks, and drafts plans."""
