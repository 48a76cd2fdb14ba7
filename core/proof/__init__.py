"""What counts as proof: test results, which files judge the work, and the verdict.

It runs nothing and knows no session. `checks/verifier.py` makes the runs that are judged here.
"""
