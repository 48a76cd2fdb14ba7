"""The `pilothouse` program. Each command imports only what it needs, to start quickly.

A command is the module of its name in this package, with a `main(args, environ)` that returns the
exit code.
"""

import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Final, Literal

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.library_extras import skip_library_extras
from pilothouse.core.base.text import printable
from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.arguments import parse
from pilothouse.tui.cli.claude_words import asks_for_one_object
from pilothouse.tui.cli.importing import import_quickly

_HEAVY_COMMANDS: Final = (
    "run",
    "goal",
    "workflow",
    "verify",
    "land",
    "review",
    "schedules",
    "demo",
    "doctor",
    "undo",
    "mcp",
    "replay",
    "acp",
)
"""These load `logging` anyway, so opening the debug log first costs them nothing."""


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command, and turns whatever it raises into one line and an exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    argv = sys.argv[1:] if argv is None else argv
    try:
        return _run_command(argv)
    except UserError as error:
        _print_error(str(error), argv)
        return exit_codes.BAD_USAGE
    except KeyboardInterrupt:
        _print_object_if_asked(argv, "interrupted", "")
        return exit_codes.INTERRUPTED
    except BrokenPipeError:
        # Or Python would complain again as it flushes stdout on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return exit_codes.INTERRUPTED
    except Exception as error:  # noqa: BLE001
        _print_error(_log_bug(error), argv)
        return exit_codes.FAILED


def _run_command(argv: Sequence[str]) -> int:
    args = parse(argv)
    if args.version:
        from importlib.metadata import version

        print(f"pilothouse {version('pilothouse')}")
        return exit_codes.DONE

    environ = dict(os.environ)
    skip_library_extras()
    if args.command in _HEAVY_COMMANDS:
        from pilothouse.core.client.process_log import open_process_log

        open_process_log(environ, debug=args.debug)
    command = import_quickly(f"pilothouse.tui.cli.{args.command or 'workbench'}")
    exit_code: int = command.main(args, environ)
    sys.stdout.flush()
    return exit_code


def _log_bug(error: Exception) -> str:
    """Logs the traceback, and returns the line to show in its place."""
    from pilothouse.core.base.debug_log import report_bug
    from pilothouse.core.client.process_log import open_process_log

    with suppress(OSError, RuntimeError, UserError):  # The error may be that there is no home.
        open_process_log(os.environ)
    return report_bug(error, "the command line")


def _print_error(message: str, argv: Sequence[str]) -> None:
    print(f"pilothouse: {printable(message)}", file=sys.stderr)
    _print_object_if_asked(argv, "failed", message)


def _print_object_if_asked(
    argv: Sequence[str], status: Literal["failed", "interrupted"], reason: str
) -> None:
    if asks_for_one_object(argv):
        from pilothouse.tui.cli.result_object import ResultObject

        with suppress(BrokenPipeError):
            ResultObject().print(status, reason)
