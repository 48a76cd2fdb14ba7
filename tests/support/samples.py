"""Cuts a large set of cases down to a sample, unless `PILOTHOUSE_TEST_FULL` is set."""

import itertools
import os
import random

FULL = bool(os.environ.get("PILOTHOUSE_TEST_FULL"))


def sample(cases, count):
    """Returns `count` of the cases, in their order, and the same ones on each run."""
    cases = list(cases)
    if FULL or len(cases) <= count:
        return cases
    chosen = random.Random(0).sample(range(len(cases)), count)
    return [cases[index] for index in sorted(chosen)]


def diagonal(*axes):
    """Returns the fewest combinations in which each value of each axis comes at least once.

    It is for a claim that should hold on one axis whatever the value on another is.
    """
    if FULL:
        return list(itertools.product(*axes))
    endless = zip(*map(itertools.cycle, axes), strict=False)
    return list(itertools.islice(endless, max(map(len, axes))))
