"""The `pilothouse` program. Each command imports only what it needs, to start quickly."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import printable
from pilothouse.tui.cli.arguments import parse


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        args = parse(sys.argv[1:] if argv is None else argv)
        if args.version:
            from importlib.metadata import version

            print(f"pilothouse {version('pilothouse')}")
            return 0
        command = import_module(f"pilothouse.tui.cli.{args.command or 'workbench'}")
        code: int = command.main(args, dict(os.environ))
        sys.stdout.flush()
        return code
    except UserError as error:
        print(f"pilothouse: {printable(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Or Python would complain again as it flushes stdout on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 130
