"""`pilothouse completion`."""

import argparse
from collections.abc import Mapping

import shtab

from pilothouse.tui.cli.options import COMMANDS, add_options


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    add_options(parser := argparse.ArgumentParser("pilothouse"), None, prompt=False)
    commands = parser.add_subparsers()
    for name, purpose in COMMANDS.items():
        add_options(commands.add_parser(name, help=purpose), name, prompt=False)
    for one in (parser, *commands.choices.values()):
        for action in one._actions:
            if action.metavar == "FILE":
                action.complete = shtab.FILE  # type: ignore[attr-defined]
    print(shtab.complete(parser, args.shell))
    return 0
