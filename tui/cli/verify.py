"""`pilothouse verify`: prints the verdict on the working tree, with progress on stderr."""

import argparse
import asyncio
from collections.abc import Mapping

from pilothouse.core.base.text import printable
from pilothouse.core.checks.progress import ProgressLines
from pilothouse.core.engine.verify import TreeVerdict, verify
from pilothouse.core.session.markdown import escape
from pilothouse.core.session.proof_report import proof_markdown
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.arguments import options_from, timeout_from, working_folder
from pilothouse.tui.cli.printing import print_to_stderr
from pilothouse.tui.cli.signals import until_signalled


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    launch = Launch(
        working_folder(),
        environ,
        options_from(args, environ),
        attended=False,
        plan=args.plan,
        trust=args.trust,
        debug=args.debug,
    )
    try:
        outcome = asyncio.run(until_signalled(_verify(launch, args)))
    except asyncio.CancelledError:
        return exit_codes.INTERRUPTED

    if outcome.output:
        print_to_stderr(outcome.output.rstrip())
    if args.json:
        print(outcome.proof.model_dump_json())
    else:
        print(printable(_markdown(outcome)), flush=True)
    if outcome.shortfall:
        print_to_stderr(outcome.shortfall)
        return exit_codes.UNFINISHED
    return exit_codes.DONE


async def _verify(launch: Launch, args: argparse.Namespace) -> TreeVerdict:
    progress = ProgressLines(print_to_stderr)
    timeout = timeout_from(args)
    return await verify(launch, progress.show, ref=args.base, access=args.access, timeout=timeout)


def _markdown(outcome: TreeVerdict) -> str:
    footer = f"Compared with {escape(outcome.base.description)}."
    return f"{proof_markdown(outcome.proof).rstrip()}\n\n{footer}"
