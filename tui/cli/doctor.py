"""`pilothouse doctor`."""

import argparse
import asyncio
from collections.abc import Mapping
from typing import Final

from pilothouse.core.base.text import printable
from pilothouse.core.engine.doctor import examine
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.cli.arguments import options_from, working_folder

_MARKS: Final = {"ok": "✓", "warning": "!", "fault": "✗"}


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    launch = Launch(
        working_folder(),
        environ,
        options_from(args),
        attended=False,
        trust=args.trust,
        debug=args.debug,
    )
    return asyncio.run(_report(launch))


async def _report(launch: Launch) -> int:
    levels = set()
    async for level, subject, text in examine(launch):
        print(printable(f"{_MARKS[level]} {subject:<9} {text}"), flush=True)
        levels.add(level)
    return int("fault" in levels)
