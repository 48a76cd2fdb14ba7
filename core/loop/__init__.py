"""One turn of one agent. Start with `turn.py`, which is the loop itself."""
