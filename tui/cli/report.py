"""`pilothouse report`."""

import argparse
from collections.abc import Mapping

from pilothouse.core.session.report import write_report
from pilothouse.core.session.rewind import stored_entries
from pilothouse.core.session.state import State
from pilothouse.core.session.store import chosen_log
from pilothouse.core.settings.home import Home
from pilothouse.tui.cli.arguments import working_folder


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    state = State()
    for entry in stored_entries(chosen_log(Home.find(environ).sessions, args.id, working_folder())):
        state.apply(entry)
    result = None if state.in_turn else state.result
    print(write_report(state.plan_state, state.spend, result, list(state.changed_files)), end="")
    return 0
