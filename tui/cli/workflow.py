"""`pilothouse workflow`: runs a file of steps, or adds its steps to a running workflow."""

import argparse
import asyncio
from collections.abc import Mapping
from pathlib import Path

from pilothouse.core.client.background import add_workflow_steps
from pilothouse.core.client.launching import parse_workflow_inputs, workflow_launch
from pilothouse.core.protocol.commands import RunWorkflow
from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.arguments import launch_from
from pilothouse.tui.cli.headless import start_work


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    launch = launch_from(args, environ, attended=False)
    file = Path(args.file).resolve()
    inputs = parse_workflow_inputs(args.input)
    work = RunWorkflow(file=str(file), inputs=inputs, add=args.verb == "add")
    if work.add:
        step_ids = asyncio.run(add_workflow_steps(launch, work))
        print(f"Added {', '.join(step_ids)}.")
        return exit_codes.DONE

    is_scheduled = bool(args.at or args.every)
    launch = workflow_launch(launch, file, fresh=args.fresh, scheduled=is_scheduled)
    return start_work(args, launch, work)
