"""`pilothouse doctor`: prints the checks of the set-up as they finish."""

import argparse
import asyncio
from collections.abc import Mapping
from typing import Final

from pilothouse.core.base.text import printable
from pilothouse.core.engine.doctor import examine
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.arguments import options_from, working_folder

_MARKS: Final = {"ok": "✓", "remark": "-", "warning": "!", "fault": "✗"}


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    launch = Launch(
        working_folder(),
        environ,
        options_from(args, environ),
        attended=False,
        trust=args.trust,
        debug=args.debug,
    )
    return asyncio.run(_print_diagnoses(launch, everything=args.all))


async def _print_diagnoses(launch: Launch, *, everything: bool) -> int:
    has_fault = False
    async for level, subject, text in examine(launch, everything=everything):
        lead = f"{_MARKS[level]} {subject:<9} "
        print(printable(lead + text.replace("\n", "\n" + " " * len(lead))), flush=True)
        if level == "fault":
            has_fault = True
    return exit_codes.FAILED if has_fault else exit_codes.DONE
