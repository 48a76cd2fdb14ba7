"""What must hold after any fault, whatever work it cut off. A claim that fails raises `Miss`."""

import re
import signal
from fnmatch import fnmatch

from support.faults.rig import of_type

BUG = re.compile(r"Traceback|hit a bug|[Uu]nexpected error|failed unexpectedly|Timeout \(")
LITTER = ("*.pilothouse-new", "*.pilothouse-old", ".pilothouse/*")
LONGEST_QUOTE = 40


class Miss(AssertionError):
    """A claim that did not hold. Its first line is the claim."""


def require(holds, claim, detail=""):
    if not holds:
        raise Miss(f"{claim}\n{detail}")


def differences(tree, expected):
    """Returns, for a message, each path that differs: how it is, and how it should be."""
    paths = sorted(path for path in tree | expected if tree.get(path) != expected.get(path))
    return {path: (_brief(tree.get(path)), _brief(expected.get(path))) for path in paths}


def require_tree(tree, expected, claim):
    found = differences(tree, expected)
    require(not found, claim, found)


def is_litter(path):
    return any(fnmatch(path, pattern) for pattern in LITTER)


def ended_in_order(start, fault=None):
    require(not BUG.search(start.said), "No fault is taken for a bug.", start.said[-3000:])
    require(not start.rejections, "Each request has a valid history.", start.rejections)
    was_killed = start.code == -signal.SIGKILL and fault and fault.kind.startswith("kill")
    require(start.code >= 0 or was_killed, "Only a kill ends it with a signal.", start.code)
    if start.code > 0:
        reasons = [result["reason"] for result in of_type(start.events, "result")]
        require(start.err.strip() or any(reasons), "A failure says why.", start.said[-1000:])


def went_well(start, claim):
    """For a start with no fault."""
    ended_in_order(start)
    require(start.code == 0, claim, f"exit {start.code}: {start.said[-1500:]}")


def files_are_whole(tree, versions, written_in_place=()):
    """Each file is as in one of the trees in `versions`.

    A file with hard links has to be written in place, so it may be torn until the next start.
    """
    for path in set(tree).union(*versions):
        allowed = [version.get(path) for version in versions]
        is_folder = ("folder", "") in allowed
        if not (is_folder or is_litter(path) or path in written_in_place):
            require(
                tree.get(path) in allowed, "Each file is whole.", (path, _brief(tree.get(path)))
            )


def nothing_is_left_behind(rig):
    litter = list(filter(is_litter, rig.tree()))
    require(not litter, "The project has no file of ours.", litter)
    entries = [*rig.bench.root.glob(".git/worktrees/*"), *rig.bench.home.glob("worktrees/*/*")]
    require(not entries, "No worktree is left.", entries)


def success_is_logged(start, entries):
    shown_done = any(result["status"] == "done" for result in of_type(start.events, "result"))
    if shown_done or start.code == 0:
        statuses = [result["status"] for result in of_type(entries, "result")]
        require(statuses[-1:] == ["done"], "A turn that ends as done is in the log.", statuses)


def each_call_has_a_result(entries):
    started, finished = (
        [entry["call_id"] for entry in of_type(entries, type)]
        for type in ("tool_started", "tool_finished")
    )
    require(sorted(started) == sorted(finished), "Each call has one result.", (started, finished))


def _brief(state):
    if state is None:
        return None
    kind, contents = state
    return f"{kind} of {len(contents)}: {contents[:LONGEST_QUOTE]}"
