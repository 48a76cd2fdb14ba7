"""Runs Claude Code's hooks, and holds its rules for single tools against each call.

`runner.py` starts the commands, and `answers.py` reads what they say. `calls.py` has the events
around a call, `turns.py` those of one agent's turns, and `session.py` those of the session.
`matching.py` says whether a rule, or a hook's `if`, is about a call.

A hook can refuse, ask, or change a call, which is then judged like any other. It can grant nothing.
None of this is imported by a session that has no such hook or rule.
"""
