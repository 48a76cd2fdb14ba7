"""Turns text and events into screen lines. Nothing here knows of widgets."""
