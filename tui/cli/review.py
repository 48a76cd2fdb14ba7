"""`pilothouse review`: prints a fresh reviewer's findings, with progress on stderr."""

import argparse
import asyncio
from collections.abc import Mapping
from dataclasses import replace
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import printable
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.reviews import ReviewChanges
from pilothouse.core.session.comments import Comments
from pilothouse.core.session.review_words import describe_ending, describe_findings, describe_start
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.cli.arguments import options_from, working_folder
from pilothouse.tui.cli.headless import run_headless
from pilothouse.tui.cli.printing import print_plain, print_to_stderr

_SCOPES_OF_GIT: Final = ("branch", "uncommitted")
"""The others belong to a session."""


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    scope = args.scope
    if args.base is not None:
        if scope != "branch":
            raise UserError(f"--base is for the scope branch, not {scope}. Leave one of them out.")
        if not args.base.strip():
            raise UserError("--base is empty. Give a branch or a commit, or leave it out.")
        scope = f"branch {args.base}"
    launch = Launch(
        working_folder(),
        environ,
        options_from(args, environ),
        resume=args.resume,
        attended=False,
        trust=args.trust,
        debug=args.debug,
    )
    if args.scope not in _SCOPES_OF_GIT and not args.resume:
        launch = replace(launch, latest=True)
    command = ReviewChanges(scope=scope)
    return asyncio.run(
        run_headless(launch, command, as_json=args.json, print_for_people=_Printer().show)
    )


class _Printer:
    """Prints the findings once all are in, so that the worst can come first."""

    def __init__(self) -> None:
        self._comments = Comments()
        self._session = ""

    def show(self, event: Event) -> None:
        match event.type:
            case "ready":
                self._session = event.session
            case "comment_added":
                self._comments.apply(event)
            case "review_started":
                print_to_stderr(describe_start(event))
            case "review_finished" if event.findings or event.unread:
                for finding in describe_findings(event, self._comments):
                    print(printable(finding), flush=True)
                print_to_stderr(describe_ending(event))
                if event.findings:
                    print_to_stderr(
                        f"To go through them in the workbench: pilothouse -r {self._session}"
                    )
            case "review_finished":
                print(describe_ending(event), flush=True)
            case _:
                print_plain(event)
