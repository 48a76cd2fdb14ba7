"""`pilothouse completion`: prints a shell's completion script."""

import argparse
from collections.abc import Mapping

import shtab

from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.options import COMMANDS, add_options


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    # The real parsers are one to a command, but shtab needs a single tree of them.
    parser = argparse.ArgumentParser("pilothouse")
    add_options(parser, None, prompt=False)
    commands = parser.add_subparsers()
    for name, purpose in COMMANDS.items():
        add_options(commands.add_parser(name, help=purpose), name, prompt=False)
    for command_parser in (parser, *commands.choices.values()):
        for action in command_parser._actions:
            if action.metavar == "FILE":
                action.complete = shtab.FILE  # type: ignore[attr-defined]
    print(shtab.complete(parser, args.shell))
    return exit_codes.DONE
