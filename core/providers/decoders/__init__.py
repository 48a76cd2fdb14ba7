"""Reads responses: one module for each wire format, and `base` for what they share."""
