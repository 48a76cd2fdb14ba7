"""Runs a project's own linter on files that have just changed, and picks out what is new.

`linters` is the table, and finds those that a project uses. `findings` reads and compares their
output. `runs` starts them, and `batch` puts these together. `loop/linting.py` decides when, and
tells the model and the person.
"""
