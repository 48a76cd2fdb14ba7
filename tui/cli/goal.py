"""`pilothouse goal`."""

import argparse
from collections.abc import Mapping

from pilothouse.core.base.durations import parse_duration
from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.agents import Goal
from pilothouse.core.protocol.commands import SetGoal
from pilothouse.tui.cli.arguments import launch_from


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    from pilothouse.tui.cli.run import carry_out

    launch = launch_from(args, environ, attended=False)
    return carry_out(
        args,
        launch,
        SetGoal(goal="resume" if launch.resumes and not args.prompt else goal_from(args)),
    )


def goal_from(args: argparse.Namespace) -> Goal:
    if not (text := " ".join(args.prompt).strip()):
        raise UserError('There is no goal. Give one: pilothouse goal "fix the build" --until make')
    if args.until is not None and not args.until.strip():
        raise UserError("--until is empty, and would always pass. Give a command.")
    if (timeout := parse_duration(args.timeout or "10m")) is None:
        raise UserError(f"--timeout cannot be {args.timeout!r}. Write it like 90s or 30m.")
    return Goal(text=text, until=args.until, access=args.access, timeout=timeout, slots=args.slots)
