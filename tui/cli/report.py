"""`pilothouse report`: prints what a session did and proved, as Markdown."""

import argparse
from collections.abc import Mapping

from pilothouse.core.session.report import write_report
from pilothouse.core.session.rewind import stored_entries
from pilothouse.core.session.state import State
from pilothouse.core.session.store import choose_log
from pilothouse.core.settings.home import Home
from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.arguments import working_folder


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    log = choose_log(Home.find(environ).sessions, args.id, working_folder())
    state = State()
    for entry in stored_entries(log):
        state.apply(entry)
    # During a turn, the last result is an earlier turn's.
    result = None if state.in_turn else state.result
    print(write_report(state.plan_state, state.spend, result, list(state.changed_files)), end="")
    return exit_codes.DONE
