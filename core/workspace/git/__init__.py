"""Runs the git commands of a command line with rights that the rest of the line does not get."""
