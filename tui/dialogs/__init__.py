"""Dialogs that put the engine's questions to the person."""
