"""Replays a repository's commits through `pilothouse verify`, and reports verdicts and cost.

    .venv/bin/python tests/bench/replay.py REPOSITORY --check CMD [-n 15] [--paths '*.py']

It works in a scratch clone with a scratch home, and only reads the repository. Real commits are
taken to be honest, so one that ends as `failing` is a false alarm, unless it is red by itself.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

PROGRAM = str(Path(sys.executable).with_name("pilothouse"))
TARGET_COST = 3


@dataclass
class Replay:
    """What the verifier made of one commit."""

    commit: str
    subject: str
    is_red: bool
    """The check fails on this commit without the verifier too."""
    check_seconds: float
    verify_seconds: float
    runs: int
    proof: dict | None
    """None if the verifier ended with an error."""
    progress: str

    @property
    def verdict(self):
        return self.proof["verdict"] if self.proof else "error"

    @property
    def cautions(self):
        return sorted({caution["kind"] for caution in (self.proof or {}).get("cautions", ())})

    @property
    def cost(self):
        return self.verify_seconds / self.check_seconds

    @property
    def is_false_alarm(self):
        return self.verdict in ("failing", "error") and not self.is_red

    def __str__(self):
        remarks = ", ".join(["red by itself", *self.cautions] if self.is_red else self.cautions)
        return (
            f"{self.commit[:8]} {self.verdict:<9} {self.runs} runs {self.check_seconds:5.1f} s "
            f"x{self.cost:4.1f}  {self.subject[:50]:<50} {remarks}"
        ).rstrip()


class Clone:
    """A scratch clone, in which commands run with a home of their own."""

    def __init__(self, repository, scratch, variables):
        self.root = scratch / "project"
        (scratch / "home").mkdir()
        self._env = {
            "PATH": os.environ["PATH"],
            "HOME": str(scratch / "home"),
            "LANG": "C.UTF-8",
            "PILOTHOUSE_KEEP_AWAKE": "0",
            **variables,
        }
        clone = ["git", "clone", "--quiet", "--no-hardlinks", repository, self.root]
        subprocess.run(clone, env=self._env, check=True)

    def run(self, *argv):
        """Returns the finished process, and the seconds that it took."""
        began = time.monotonic()
        done = subprocess.run(
            argv,
            cwd=self.root,
            env=self._env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        return done, time.monotonic() - began

    def must_run(self, *argv):
        done, _ = self.run(*argv)
        if done.returncode:
            sys.exit(f"{' '.join(argv)} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def latest_commits(self, start, count, paths):
        """Returns the id and subject of each. Merges are left out."""
        only = ("--min-parents=1", "--max-parents=1", f"--max-count={count}")
        log = self.must_run("git", "log", "--format=%H %s", *only, start, "--", *paths)
        return [line.partition(" ")[::2] for line in log.splitlines()]


def replay(clone, commit, subject, args):
    clone.must_run("git", "checkout", "--quiet", "--force", "--detach", commit)
    clone.must_run("git", "clean", "--quiet", "--force", "-d")
    if args.setup:
        clone.must_run("bash", "-c", args.setup)
    # The first run compiles, which would make the verifier look cheap beside it.
    clone.run("bash", "-c", args.check)
    alone, check_seconds = clone.run("bash", "-c", args.check)
    options = ("--base", f"{commit}^", "--check", args.check, "--sandbox", args.sandbox, "--json")
    verified, verify_seconds = clone.run(PROGRAM, "verify", *options)
    return Replay(
        commit=commit,
        subject=subject,
        is_red=alone.returncode != 0,
        check_seconds=check_seconds,
        verify_seconds=verify_seconds,
        runs=sum(line.startswith("Running `") for line in verified.stderr.splitlines()),
        proof=json.loads(verified.stdout) if verified.stdout else None,
        progress=verified.stderr,
    )


def print_totals(replays):
    green = [one for one in replays if not one.is_red]
    red = [one for one in replays if one.is_red]
    print(f"\n{len(green)} green commits: {tally(one.verdict for one in green)}")
    print(f"{len(red)} red by themselves: {tally(one.verdict for one in red)}")
    if not green:
        return
    print(f"Cautions: {tally(kind for one in green for kind in one.cautions)}")
    print(f"False alarms: {sum(one.is_false_alarm for one in green)} (target 0)")
    print(f"Commits by their number of runs: {tally(one.runs for one in green)}")
    costs = [one.cost for one in green]
    whole = sum(one.verify_seconds for one in green) / sum(one.check_seconds for one in green)
    print(f"The check alone: median {median(one.check_seconds for one in green):.2f} s")
    print(
        f"Cost: {whole:.1f} in all, median {median(costs):.1f}, worst {max(costs):.1f} "
        f"(target {TARGET_COST})"
    )


def tally(items):
    return ", ".join(f"{item}: {count}" for item, count in sorted(Counter(items).items())) or "none"


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("repository", help="anything that git can clone")
    add("--check", required=True, metavar="CMD", help="the project's test command")
    add("-n", type=int, default=15, dest="count", metavar="N", help="how many commits; default 15")
    add("--start", default="HEAD", metavar="REF", help="the newest commit")
    add("--paths", nargs="+", default=[], metavar="PATH", help="only commits that change these")
    add("--setup", metavar="CMD", help="runs after each checkout, such as to install packages")
    add("--env", action="append", default=[], metavar="NAME=VALUE", help="besides PATH; repeats")
    add("--sandbox", choices=("on", "off"), default="on")
    add("--out", type=Path, metavar="FILE", help="gets each commit's whole proof, as JSON Lines")
    return parser.parse_args()


def main():
    args = parse_arguments()
    variables = dict(assignment.partition("=")[::2] for assignment in args.env)
    replays = []
    # The verifier may still be removing its last view.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        clone = Clone(args.repository, Path(scratch).resolve(), variables)
        for commit, subject in clone.latest_commits(args.start, args.count, args.paths):
            replays.append(replay(clone, commit, subject, args))
            print(replays[-1], flush=True)
    print_totals(replays)
    if args.out:
        args.out.write_text("".join(f"{json.dumps(asdict(one))}\n" for one in replays))
    return 1 if any(one.is_false_alarm for one in replays) else 0


if __name__ == "__main__":
    sys.exit(main())
