"""Reads responses: one module for each wire format, and `base` for what they share.

`sse` splits the bytes into events, `stop_reasons` says what an ending means, and `think_tags` finds
thinking that a server leaves in the text.
"""
