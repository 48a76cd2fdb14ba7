"""`pilothouse run`, or `pilothouse -p`: one turn, with no screen and nobody to ask."""

import argparse
from collections.abc import Mapping

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.commands import Submit
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import Notice
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.cli.arguments import launch_from
from pilothouse.tui.cli.claude_options import explanations, warnings
from pilothouse.tui.cli.headless import start_work
from pilothouse.tui.cli.piped_input import read_piped_input
from pilothouse.tui.cli.printing import print_plain, print_progress
from pilothouse.tui.cli.result_object import ResultObject


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    _check_output_format(args)
    launch = launch_from(args, environ, attended=False)
    work = Submit(text=_prompt_from(args, launch))
    # Scripts often parse stdout and stderr together, since Claude Code prints nothing else.
    shows_progress = args.output_format != "json" or args.verbose
    for text in warnings(args):
        print_plain(Notice(text=text, level="warning"))
    if shows_progress:
        for text in explanations(args):
            print_plain(Notice(text=text))
    if args.output_format != "json":
        return start_work(args, launch, work)

    result_object = ResultObject()

    def follow(event: Event) -> None:
        result_object.note(event)
        if shows_progress or (event.type == "notice" and event.level != "info"):
            print_progress(event)

    exit_code = start_work(args, launch, work, follow)
    result_object.print()
    return exit_code


def _check_output_format(args: argparse.Namespace) -> None:
    if args.output_format and args.json:
        raise UserError("--json prints every event, and --output-format one result. Give only one.")
    if args.output_format == "json" and (args.detach or args.at or args.every):
        raise UserError(
            "A run in the background has no result to print. Leave out --output-format."
        )


def _prompt_from(args: argparse.Namespace, launch: Launch) -> str:
    given = " ".join(args.prompt).strip()
    has_work = bool(given or launch.resumes or launch.plan)
    piped = read_piped_input(is_needed=not has_work)
    if not (has_work or piped):
        raise UserError('There is no prompt. Give one: pilothouse run "fix the failing test"')
    return "\n\n".join(part for part in (given, piped) if part)
