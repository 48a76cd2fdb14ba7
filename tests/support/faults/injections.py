"""Lists the faults that a scenario can meet, and tries them one at a time.

The order of things in `Injector.inject`:
1. Put the disk back as it was before the scenario's work.
2. Do the work, with the fault. Each file must be whole even now.
3. Mend the fault and start again, in the same session or in a new one. That turn runs a command.
4. Undo that turn, which shows that checkpoints are back.
5. Check the scenario's own claims, which end with an undo or with a second try.
"""

import os
import re
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import zip_longest
from typing import NamedTuple

from support.faults import claims
from support.faults.claims import require, require_tree
from support.faults.rig import NO_FAULT, Fault, of_type
from support.faults.scenarios import HARD_LINKED, NO_SANDBOX, SPARE_REPLIES, Aftermath
from support.script import bash, calls

EFFECTS_BY_KIND = {
    "full": ("grows", "writes"),
    "briefly_full": ("grows", "writes"),
    "io_error": ("changes", "grows", "writes"),
    "kill": ("changes", "grows", "writes"),
    "kill_midway": ("writes",),
}
"""The calls at which each kind of fault can begin, in the words of the shim's trace."""
LATER_FILE = "later.txt"
ALIKE = re.compile(r"(?<=/(objects|outputs)/).*|(?<=/views/).*|(?<= tmp/).*|[0-9a-f][0-9a-f-]{7,}")
"""The parts of a path that differ from run to run, or that would make too many sorts of write."""
IN_A_WORKTREE = re.compile(r"(?<=home/worktrees/).*")


class Injection(NamedTuple):
    """One fault, and how the person goes on after it."""

    scenario: str
    kind: str
    pattern: str
    nth: int = 1
    then: str = "new"
    """`resume` or `new`."""

    def __str__(self):
        return ":".join(map(str, self))

    @classmethod
    def parse(cls, text):
        scenario, kind, pattern, nth, then = text.split(":")
        return cls(scenario, kind, pattern, int(nth), then)


class Injector:
    """Prepares one scenario on a rig, and counts its writes."""

    def __init__(self, rig, scenario_class):
        self._rig = rig
        self._scenario = scenario_class(rig)
        self.hit = None
        """The write at which the last fault began. None if the work ended before that."""
        rig.clear()
        rig.warms = True
        try:
            self.writes = self._prepare()
        finally:
            rig.warms = False

    def injections(self, chance):
        """Returns every fault at every write, in an order that makes any first few a wide sample.

        Writes of one sort take turns with the others. Otherwise nearly all of a sample would fall
        on git's objects and on copies of the tree.
        """
        groups = [
            self._injections_at(sort, chance) for sort in sorted({*map(_sort_of, self.writes)})
        ]
        chance.shuffle(groups)
        return [injection for round in zip_longest(*groups) for injection in round if injection]

    def inject(self, injection):
        """Raises `Miss`."""
        rig = self._rig
        scenario = self._scenario
        fault = Fault(injection.kind, injection.pattern, injection.nth)
        rig.load(scenario.name)
        start = scenario.act(fault)
        self.hit = next((write for write in start.writes if write.outcome == "hit"), None)
        claims.ended_in_order(start, fault)
        if self.hit and (fault.kind, self.hit.call) == ("io_error", "rmdir"):
            self._remove_if_empty(rig.disk / self.hit.path)
        session = next(iter(rig.sessions()), None)
        aftermath = Aftermath(start, session, rig.tree(), rig.entries(session) if session else [])
        claims.files_are_whole(aftermath.tree, scenario.versions, written_in_place=HARD_LINKED)

        self._start_again(aftermath, resumes=injection.then == "resume" and bool(session))
        claims.files_are_whole(aftermath.recovered_tree, scenario.versions)
        claims.nothing_is_left_behind(rig)
        aftermath.require_taking_back_is_named()
        scenario.check(aftermath)
        linked, twin = (rig.bench.root / name for name in HARD_LINKED)
        require(linked.samefile(twin), "Hard links stay linked.")

    def _injections_at(self, sort, chance):
        matches = [write for write in self.writes if fnmatchcase(str(write), sort)]
        injections = [
            Injection(self._scenario.name, kind, sort, nth, chance.choice(["resume", "new"]))
            for nth, write in enumerate(matches, start=1)
            for kind, effects in EFFECTS_BY_KIND.items()
            if write.effect in effects and _sort_of(write) == sort
        ]
        chance.shuffle(injections)
        return injections

    def _remove_if_empty(self, folder):
        """Allows for the project's empty folder whose removal was refused. It holds no work."""
        if folder.is_relative_to(self._rig.bench.root) and ".git" not in folder.parts:
            with suppress(OSError):
                os.removedirs(folder)

    def _prepare(self):
        """Does the work with no fault, and returns its writes."""
        scenario = self._scenario
        scenario.prepare()
        self._rig.save(scenario.name)
        start = scenario.act(NO_FAULT)
        claims.went_well(start, "The work succeeds when nothing fails.")
        scenario.after = self._rig.tree()
        require(scenario.reaches in self._rig.bench.log.read_text(), "The work does all it should.")
        self._rig.start("undo")  # Only to have its code loaded.
        return start.writes

    def _start_again(self, aftermath, *, resumes):
        rig = self._rig
        runs_a_command = self._scenario.survives_later_work

        def script(server):
            if runs_a_command:
                server.will(calls(bash(f"echo later > {LATER_FILE}")))
            server.will(*SPARE_REPLIES)

        options = ("--resume", aftermath.session) if resumes else ()
        start = rig.run("go on", script, *NO_SANDBOX, *options)
        claims.went_well(start, "The next start works.")
        if resumes:
            claims.each_call_has_a_result(rig.entries(aftermath.session))
        aftermath.told = "\n".join(notice["text"] for notice in of_type(start.events, "notice"))
        aftermath.recovered_tree = rig.tree()
        if runs_a_command:
            require(aftermath.recovered_tree.pop(LATER_FILE, None), "The next turn's command runs.")
            claims.went_well(rig.start("undo"), "Checkpoints come back.")
            require_tree(rig.tree(), aftermath.recovered_tree, "The next turn is undone alone.")


def _sort_of(write):
    """Returns the pattern for writes like this one."""
    return ALIKE.sub("*", IN_A_WORKTREE.sub("*", str(write)))
