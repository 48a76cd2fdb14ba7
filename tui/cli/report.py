"""`pilothouse report`: prints what a session did and proved, as Markdown."""

import argparse
from collections.abc import Mapping

from pilothouse.core.session.report import write_report
from pilothouse.core.session.rewind import stored_entries
from pilothouse.core.session.store import choose_log
from pilothouse.core.settings.home import Home
from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.arguments import working_folder


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    log = choose_log(Home.find(environ).sessions, args.id, working_folder())
    print(write_report(stored_entries(log)), end="")
    return exit_codes.DONE
