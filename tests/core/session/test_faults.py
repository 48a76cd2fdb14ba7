"""A seeded sample of the faults that `tests/bench/faults.py` injects."""

import random
import shutil
import sys
from contextlib import closing
from itertools import starmap

import pytest

from support.bench import lacks
from support.faults.claims import Miss
from support.faults.injections import Injector
from support.faults.rig import Rig
from support.faults.scenarios import SCENARIOS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The shim is for Linux.")

SEED = 0
SAMPLE_SIZES = {"turn": 4, "compaction": 1, "merges": 1, "undo": 3, "redo": 2, "recovery": 1}
HARD_CASES = {
    "turn": [("kill_midway", "write", "shop/linked.txt")],
    "merges": [("full", "open", "*/pending/*")],
    "undo": [("io_error", "unlink", "*/replaced-*/*"), ("kill", "rename", "shop/plain.txt")],
    "recovery": [("io_error", "mkdir", "shop/new/deep")],
}
"""These are always tried: the kind of fault, and the call and the path at which it begins."""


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
        hits = []
        sample = injector.injections(random.Random(SEED))[:size]
        for injection in [*sample, *starmap(injector.at_first, HARD_CASES.get(name, ()))]:
            try:
                injector.inject(injection)
            except Miss as miss:
                misses.append(f"tests/bench/faults.py --one {injection} ({injector.hit}): {miss}")
            hits.append(injector.hit)
        assert any(hits)
    assert not misses, "\n\n".join(misses)
