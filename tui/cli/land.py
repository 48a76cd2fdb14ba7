"""`pilothouse land`: brings a worktree session's work into its origin. Progress goes to stderr."""

import argparse
import asyncio
from collections.abc import Mapping

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import printable
from pilothouse.core.engine.landing.hand_back import hand_back
from pilothouse.core.engine.landing.land import land_session
from pilothouse.core.engine.landing.outcome import LandingOutcome
from pilothouse.core.engine.landing.proving import CheckTerms
from pilothouse.core.engine.landing.undo import undo_landing
from pilothouse.core.settings.launch import Launch
from pilothouse.core.undo.transaction import TransactionFailed
from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.arguments import options_from, timeout_from, working_folder
from pilothouse.tui.cli.printing import print_to_stderr
from pilothouse.tui.cli.signals import until_signalled


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    if args.undo and (args.hand_back or args.check):
        raise UserError("--undo runs no check and hands nothing back. Give it alone.")
    launch = Launch(
        working_folder(), environ, options_from(args, environ), trust=args.trust, debug=args.debug
    )
    try:
        outcome = asyncio.run(until_signalled(_land(launch, args)))
    except asyncio.CancelledError:
        return exit_codes.INTERRUPTED
    except TransactionFailed as failure:
        print_to_stderr(str(failure))
        return exit_codes.FAILED

    if args.json:
        print(outcome.model_dump_json())
    else:
        if outcome.output:
            print_to_stderr(outcome.output.rstrip())
        print(printable("\n".join([outcome.headline, *outcome.details, *_next_steps(outcome)])))
    return exit_codes.DONE if outcome.succeeded else exit_codes.UNFINISHED


async def _land(launch: Launch, args: argparse.Namespace) -> LandingOutcome:
    if args.undo:
        return await undo_landing(launch, args.id, print_to_stderr)
    terms = CheckTerms(args.access, timeout_from(args))
    outcome = await land_session(launch, args.id, print_to_stderr, terms)
    if not (args.hand_back and outcome.can_be_handed_back):
        return outcome
    try:
        await hand_back(launch, outcome, print_to_stderr)
    except UserError as error:  # The landing's own outcome is still to be told.
        print_to_stderr(str(error))
        return outcome
    return outcome.model_copy(update={"handed_back": True})


def _next_steps(outcome: LandingOutcome) -> list[str]:
    command = f"pilothouse land {outcome.session}"
    if outcome.status == "landed":
        return [f"To take it back: {command} --undo"]
    if outcome.handed_back:
        return [
            f"Handed back. To watch the session mend it: pilothouse attach {outcome.session}",
            f"When it is done: {command}",
        ]
    if outcome.can_be_handed_back:
        return [f"To have the session mend it: {command} --hand-back"]
    return []
