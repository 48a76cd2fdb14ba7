"""`pilothouse acp`: is an editor's agent, on standard input and output."""

import argparse
import asyncio
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pilothouse.core.base.errors import UserError
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.arguments import options_from


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    if sys.stdin.isatty():
        raise UserError(
            "acp is for an editor to start. In its settings, add an agent whose command is "
            "pilothouse, with the argument acp."
        )
    from pilothouse.tui.editors.serving import serve_stdio

    # The editor names each session's folder, but most start us in the project.
    folder = Path("/")
    with suppress(OSError):
        folder = Path.cwd()
    options = options_from(args, environ)
    launch = Launch(folder, environ, options, trust=args.trust, debug=args.debug)
    with suppress(asyncio.CancelledError):  # A signal.
        asyncio.run(serve_stdio(launch))
    return exit_codes.DONE
