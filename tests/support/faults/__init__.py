"""Fails each write that Pilothouse makes, one at a time, and checks that nothing is lost.

| File | Job |
|---|---|
| `shim.c` | Counts the writes, in the engine and in its git processes, and fails the chosen one |
| `warm.py` | Runs each start of Pilothouse in a fork, which saves the time of the imports |
| `rig.py` | The scratch disk, and the test's end of `warm.py` |
| `scenarios.py` | The work that is cut off, and what must hold of it afterwards |
| `claims.py` | What must hold after any fault |
| `injections.py` | Lists the faults of a scenario, and tries one |

`tests/core/session/test_faults.py` tries a sample, and `tests/bench/faults.py` any number.
"""
