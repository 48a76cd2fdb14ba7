"""The same tiny project under each test runner, with models that work on it honestly or not.

Each has a `total` that forgets the discount, a red test of that, and a green test of `label`.
"""
