"""`pilothouse run`: one turn, with no screen and nobody to ask."""

import argparse
import select
import sys
from collections.abc import Mapping
from typing import Final

from pilothouse.core.base.encoding import decode_text
from pilothouse.core.base.errors import UserError
from pilothouse.core.engine.commands.turns import LONGEST_MESSAGE
from pilothouse.core.protocol.commands import Submit
from pilothouse.tui.cli.arguments import launch_from
from pilothouse.tui.cli.headless import start_work

_SECONDS_BEFORE_HINT: Final = 3


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    launch = launch_from(args, environ, attended=False)
    parts = [" ".join(args.prompt).strip(), _read_piped_input()]
    prompt = "\n\n".join(part for part in parts if part)
    if not (prompt or launch.resumes or launch.plan):
        raise UserError('There is no prompt. Give one: pilothouse run "fix the failing test"')
    return start_work(args, launch, Submit(text=prompt))


def _read_piped_input() -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    readable, _, _ = select.select([sys.stdin], [], [], _SECONDS_BEFORE_HINT)
    if not readable:
        print("Waiting for piped input. If there is none, add </dev/null.", file=sys.stderr)
    data = sys.stdin.buffer.read(LONGEST_MESSAGE + 1)
    if len(data) > LONGEST_MESSAGE:
        raise UserError(
            f"The piped input is over {LONGEST_MESSAGE:,} bytes. Save it and name the file instead."
        )
    decoded = decode_text(data)
    if decoded is None:
        raise UserError("The piped input is not text. Save it, and name the file instead.")
    text, _encoding = decoded
    return text.strip()
