"""Looks after the data folder as a whole: what was spent, and what can be removed.

`charges.py` reads what one session spent, and `usage.py` adds up all of them. `deletion.py` deletes
one session, `keeping.py` says why one must stay, and `forks.py` which of its files must.
`cleaning.py` chooses the `offers.py` of `pilothouse clean`, and `leftovers.py` those that belong to
no session. Checkpoints expire by themselves: see `system/checkpoint_expiry.py`.
"""
