"""Injects faults at Pilothouse's writes, and counts the claims that fail. It needs Linux and cc.

    python tests/bench/faults.py                           # Every fault at every write
    python tests/bench/faults.py undo merges=300 --seed 1  # All of one scenario, some of another
    python tests/bench/faults.py --one 'undo:kill:rename shop/plain.txt:1:new'  # Keeps its disk

`tests/support/faults` has the method.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.faults.claims import Miss
from support.faults.injections import Injection, Injector
from support.faults.rig import Rig
from support.faults.scenarios import SCENARIOS

PROGRESS_EVERY = 50


def parse_share(text):
    """Reads `SCENARIO` or `SCENARIO=COUNT`."""
    name, _, most = text.partition("=")
    if name not in SCENARIOS:
        raise argparse.ArgumentTypeError(f"there is no scenario {name}")
    return name, int(most) if most else None


def parse_arguments():
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("shares", nargs="*", type=parse_share, help=", ".join(SCENARIOS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--one", type=Injection.parse, help="as a miss names it")
    return parser.parse_args()


def inject_one(injection):
    with closing(Rig(Path(tempfile.mkdtemp(prefix="faults-")))) as rig:
        injector = Injector(rig, SCENARIOS[injection.scenario])
        try:
            injector.inject(injection)
        finally:
            print(f"It began at {injector.hit}. The disk is kept in {rig.disk}")


def inject_many(rig, name, most, seed):
    """Returns a count of the faults by their kind, and of the misses."""
    began = time.monotonic()
    injector = Injector(rig, SCENARIOS[name])
    injections = injector.injections(random.Random(seed))
    print(f"{name}: {len(injector.writes)} writes, {len(injections)} possible faults", flush=True)
    kinds = Counter()
    misses = 0
    unreached = 0
    for injection in injections:
        try:
            injector.inject(injection)
        except Miss as miss:
            misses += 1
            print(f"MISS '{injection}': {miss}", flush=True)
        # The number of writes varies a little, so the work may end before a late fault.
        if injector.hit:
            kinds[injection.kind] += 1
            if kinds.total() % PROGRESS_EVERY == 0:
                print(f"{name}: {kinds.total()} so far", flush=True)
        else:
            unreached += 1
        if kinds.total() == most:
            break
    seconds = time.monotonic() - began
    counts = f"{kinds.total()} faults, {unreached} not reached, {misses} misses"
    print(f"{name}: {counts}, {seconds:.0f} s", flush=True)
    return kinds, misses


def main():
    arguments = parse_arguments()
    if arguments.one:
        return inject_one(arguments.one)
    shares = arguments.shares or map(parse_share, SCENARIOS)
    with tempfile.TemporaryDirectory(prefix="faults-") as folder, closing(Rig(Path(folder))) as rig:
        results = [inject_many(rig, name, most, arguments.seed) for name, most in shares]
    kinds = sum((kinds for kinds, _ in results), Counter())
    misses = sum(misses for _, misses in results)
    print(f"In all: {kinds.total()} faults {dict(kinds)}, {misses} misses")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
