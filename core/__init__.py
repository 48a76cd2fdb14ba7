"""The engine. It imports no user interface."""
