"""Looks after the data folder as a whole: what was spent, and what can be removed.

`charges.py` reads what one session spent, and `usage.py` adds up all of them. `deletion.py` deletes
one session. `cleaning.py` chooses what `pilothouse clean` offers, and `leftovers.py` the part of it
that belongs to no session. Checkpoints expire by themselves: see `system/checkpoint_expiry.py`.
"""
