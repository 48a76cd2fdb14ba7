"""Tool calls that a model writes as text.

`request` writes tools, calls and results as text. `parser` finds the calls in a reply, and reads
each with `formats`. `stream_filter` hides them while the reply streams.
"""
