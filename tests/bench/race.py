"""Black-box benchmarks for terminal coding agents (Linux; needs unshare, setsid, ip and git).

    PEERS=DIR python race.py                         everything
    PEERS=DIR python race.py stream -c pi codex -n 3 one scenario, chosen contestants
    python race.py --table                           print what has been recorded so far

Each trial gets fresh network and PID namespaces. The first leaves the contestant nothing but
the mock to talk to. The second makes "its process tree" exact, daemons and orphans included,
and ends all of it when the trial ends. Trials are appended to OUT/results.jsonl.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil
from contestants import BY_NAME, Contestant, peers
from mock_model import Json
from scenarios import OURS_ONLY, RUNS, SCENARIOS, warm_up
from targets import targets_table
from trial import Trial, TrialError

RESULTS_FILE = "results.jsonl"
DEFAULT_RUNS = 3


def busy_seconds() -> float:
    """Returns the CPU time that the whole machine has used."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system + times.irq + times.softirq


def run_inside(scenario: str, contestant: Contestant, out: Path, timeout: float) -> Json:
    """Runs a trial as the first process of its namespaces, and ends all the others there."""
    if os.getpid() != 1:
        sys.exit("--inside is for the rig's own use, within its namespaces")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    trial = Trial(contestant, out, timeout)
    error = None
    began = time.monotonic()
    busy = busy_seconds()
    try:
        SCENARIOS.get(scenario, warm_up)(trial)
    except TrialError as failure:
        error = str(failure)
    if hasattr(trial, "terminal"):
        ours = trial.usage()[0] + time.process_time()
        ours += sum(psutil.Process(trial.mock.pid).cpu_times()[:2])
        elapsed = time.monotonic() - began
        trial.metrics["other_load_cores"] = max(0, busy_seconds() - busy - ours) / elapsed
        stopped = time.monotonic()
        for pid in set(psutil.pids()) - {1}:  # Only this trial's processes are visible.
            with suppress(psutil.Error):
                psutil.Process(pid).kill()
        (trial.out / f"{scenario}.mock.json").write_text(json.dumps(trial.log))
        for label, moment in (("mid", trial.capture_at), ("end", stopped)):
            if moment:
                (trial.out / f"{scenario}.{label}.txt").write_text(trial.terminal.text(moment))
    return {"metrics": trial.metrics, "error": error}


def run_isolated(scenario: str, contestant: Contestant, out: Path, timeout: float) -> Json:
    """Starts this script again in new namespaces, where it calls `run_inside`."""
    unshare = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if os.geteuid():
        unshare.append("--map-root-user")
    argv = [sys.executable, __file__, scenario, "--inside", "-c", contestant.name]
    argv += ["--out", str(out), "--timeout", str(timeout)]
    env = {"PEERS": str(peers()), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
    result = subprocess.run([*unshare, *argv], env=env, stdout=subprocess.PIPE, check=False)
    outcome = json.loads(result.stdout or '{"metrics": {}, "error": "the rig failed"}')
    return {"scenario": scenario, "contestant": contestant.name, **outcome}


def restore_scratch(contestant: Contestant, out: Path, timeout: float) -> None:
    """Resets HOME and the project to their state after one untimed warm-up launch."""
    scratch = out / "scratch" / contestant.name
    warm = scratch.with_name(f"{contestant.name}.warm")
    shutil.rmtree(scratch, ignore_errors=True)
    if warm.exists():
        subprocess.run(["cp", "-a", warm, scratch], check=True)
        return
    home = scratch / "home"
    work = scratch / "work"
    for directory in (home, work, scratch / "tmp", out / contestant.name):
        directory.mkdir(parents=True, exist_ok=True)
    contestant.configure(home, work)
    (work / "README.md").write_text("# A small project\n")
    git = ["git", "-c", "user.name=rig", "-c", "user.email=rig@example.invalid"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *words], cwd=work, env=contestant.environment(home, home), check=True)
    if error := run_isolated("warm_up", contestant, out, timeout)["error"]:
        print(f"warm-up {contestant.name}: {error}", file=sys.stderr)
    subprocess.run(["cp", "-a", scratch, warm], check=True)


def table(trials: Sequence[Json], *, ranges: bool) -> str:
    """Returns the medians of the finished trials as Markdown, followed by the failures."""
    names = list(dict.fromkeys(trial["contestant"] for trial in trials))
    rows: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    failures = []
    for trial in sorted(trials, key=lambda trial: list(SCENARIOS).index(trial["scenario"])):
        if trial["error"]:
            failures.append(f"- FAILED {describe(trial)}")
            continue
        for metric, value in trial["metrics"].items():
            rows[trial["scenario"], metric][trial["contestant"]].append(value)

    def cell(values: list[float]) -> str:
        if not values:
            return "-"
        median = format_number(statistics.median(values))
        if not ranges:
            return median
        spread = f"{format_number(min(values))}-{format_number(max(values))}"
        return f"{median} ({spread}, n={len(values)})"

    lines = [["metric", *names], ["---"] * (len(names) + 1)]
    for (scenario, metric), row in rows.items():
        cells = [cell(row[name]) for name in names]
        lines.append([f"{scenario} {metric}", *cells])
    markdown = [f"| {' | '.join(line)} |" for line in lines]
    return "\n".join([*markdown, "", *failures])


def format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 3):.3g}"


def describe(trial: Json) -> str:
    metrics = " ".join(f"{name}={format_number(value)}" for name, value in trial["metrics"].items())
    return f"{trial['scenario']} {trial['contestant']}: {trial['error'] or 'ok'}; {metrics}"


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("scenarios", nargs="*", help=f"any of: {', '.join(SCENARIOS)}")
    parser.add_argument("-c", "--contestants", nargs="+", choices=BY_NAME, default=list(BY_NAME))
    parser.add_argument("-n", "--runs", type=int, help="default: 5 for launch, 3 for the rest")
    parser.add_argument("--out", type=Path, default=Path("results"))
    parser.add_argument("--timeout", type=float, default=300, help="seconds per trial")
    parser.add_argument("--table", action="store_true", help="print recorded results only")
    parser.add_argument("--ranges", action="store_true", help="show min, max and n too")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    return parser


def race(
    scenarios: Sequence[str],
    contestants: list[Contestant],
    out: Path,
    runs: int | None,
    timeout: float,
) -> list[Json]:
    """Runs every trial, and records each as it ends."""
    trials = []
    out.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(out / "scratch", ignore_errors=True)
    for scenario in scenarios:
        rounds = runs or RUNS.get(scenario, DEFAULT_RUNS)
        # Contestants take turns, so that a noisy minute is shared among them.
        for contestant in contestants * rounds:
            if scenario in OURS_ONLY and contestant.name != "pilothouse":
                continue
            if scenario != "size":
                restore_scratch(contestant, out, timeout)
            trial = run_isolated(scenario, contestant, out, timeout)
            trials.append(trial)
            print(describe(trial), file=sys.stderr)
            with (out / RESULTS_FILE).open("a") as file:
                print(json.dumps(trial), file=file)
    shutil.rmtree(out / "scratch", ignore_errors=True)
    return trials


def main() -> None:
    parser = make_parser()
    args = parser.parse_args()
    out = args.out.resolve()
    contestants = [BY_NAME[name] for name in args.contestants]
    if args.inside:
        print(json.dumps(run_inside(args.scenarios[0], contestants[0], out, args.timeout)))
        return
    if unknown := set(args.scenarios) - set(SCENARIOS):
        parser.error(f"unknown scenario: {', '.join(sorted(unknown))}")

    if args.table:
        results = out / RESULTS_FILE
        if not results.exists():
            parser.error(f"nothing is recorded in {out} yet; run without --table first")
        trials = [json.loads(line) for line in results.read_text().splitlines()]
    else:
        if "PEERS" not in os.environ:
            parser.error("set PEERS to the directory that holds the contestants")
        if missing := [entry.name for entry in contestants if not entry.root.is_dir()]:
            parser.error(f"not found under {peers()}: {', '.join(missing)}")
        scenarios = args.scenarios or list(SCENARIOS)
        trials = race(scenarios, contestants, out, args.runs, args.timeout)
    print(table(trials, ranges=args.ranges))
    print(f"\n{targets_table(trials)}")


if __name__ == "__main__":
    main()
