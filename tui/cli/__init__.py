"""The command line. `main.py` is its entry point, and each command has a module of its name."""
