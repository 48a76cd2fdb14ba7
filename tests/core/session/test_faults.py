"""A seeded sample of the faults that `tests/bench/faults.py` injects."""

import random
import shutil
import sys
from contextlib import closing

import pytest

from support.bench import lacks
from support.faults.claims import Miss
from support.faults.injections import Injection, Injector
from support.faults.rig import Rig
from support.faults.scenarios import SCENARIOS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The shim is for Linux.")

SEED = 0
SAMPLE_SIZES = {"turn": 1, "compaction": 1, "merges": 0, "undo": 0, "redo": 1, "recovery": 0}
HARD_CASES = (
    Injection("turn", "kill_midway", "write shop/linked.txt"),
    Injection("merges", "full", "open */pending/*"),
    Injection("merges", "kill", "rename shop/plain.txt"),
    Injection("merges", "kill", "unlink shop/c.txt"),  # Its check has failed, and it is in place.
    Injection("undo", "io_error", "unlink */replaced-*/*"),
    Injection("undo", "kill", "rename shop/plain.txt", then="resume"),
    Injection("recovery", "io_error", "mkdir shop/new/deep"),
)
"""These are tried whatever the sample is."""


@pytest.fixture
def rig(tmp_path):
    if not shutil.which("cc"):
        lacks("There is no C compiler.")
    with closing(Rig(tmp_path)) as rig:
        yield rig


def test_a_fault_at_a_write_loses_nothing(rig):
    """It is one test, so that its scenarios share a warm process."""
    misses = []
    for name, size in SAMPLE_SIZES.items():
        injector = Injector(rig, SCENARIOS[name])
        assert any(write.path.endswith("index.lock") for write in injector.writes), "git is unseen"
        sample = injector.injections(random.Random(SEED))[:size]
        hard_cases = [injection for injection in HARD_CASES if injection.scenario == name]
        for injection in (*sample, *hard_cases):
            try:
                injector.inject(injection)
            except Miss as miss:
                misses.append(f"tests/bench/faults.py --one '{injection}': {miss}")
            # How often git rewrites an index depends on the clock, so a sampled write may not come.
            assert injector.hit or injection in sample, f"{injection} was never reached"
    assert not misses, "\n\n".join(misses)
