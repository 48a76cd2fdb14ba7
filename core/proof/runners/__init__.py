"""Reads per-test results from the output of test runners. The way in is `reading.py`."""
