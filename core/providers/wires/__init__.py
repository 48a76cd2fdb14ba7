"""Writes requests: one module for each wire format, and `base` for what they share."""
