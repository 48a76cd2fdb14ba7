"""`pilothouse goal`: works in cycles until a command passes."""

import argparse
from collections.abc import Mapping
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.agents import Goal
from pilothouse.core.protocol.commands import SetGoal
from pilothouse.tui.cli.arguments import launch_from, timeout_from
from pilothouse.tui.cli.headless import start_work

_DEFAULT_TIMEOUT: Final = 600.0


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    launch = launch_from(args, environ, attended=False)
    if launch.resumes and not args.prompt:
        return start_work(args, launch, SetGoal(goal="resume"))
    return start_work(args, launch, SetGoal(goal=_goal_from(args)))


def _goal_from(args: argparse.Namespace) -> Goal:
    text = " ".join(args.prompt).strip()
    if not text:
        raise UserError('There is no goal. Give one: pilothouse goal "fix the build" --until make')
    if args.until is not None and not args.until.strip():
        raise UserError("--until is empty, and would always pass. Give a command.")
    timeout = timeout_from(args) or _DEFAULT_TIMEOUT
    return Goal(text=text, until=args.until, access=args.access, timeout=timeout, slots=args.slots)
