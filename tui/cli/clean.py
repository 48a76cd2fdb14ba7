"""`pilothouse clean`: lists what could be freed, asks, and frees it."""

import argparse
import re
import sys
from collections.abc import Mapping
from typing import Final

from pilothouse.core.base.durations import parse_duration
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import one_line, printable
from pilothouse.core.housekeeping.cleaning import Cleaning, plan_cleaning, plan_deletion
from pilothouse.core.housekeeping.offers import Kind, Offer
from pilothouse.core.session.store import find_log
from pilothouse.core.settings.home import Home
from pilothouse.tui.cli import exit_codes

_DEFAULT_AGE: Final = "90d"
_HEADINGS: Final[dict[Kind, str]] = {
    "sessions": "Sessions",
    "remains": "Files left by deleted sessions",
    "worktrees": "Landed worktrees and their branches (land --undo needs them)",
    "checkpoints": "Checkpoints",
    "indexes": "Indexes of code",
    "drafts": "Drafts",
    "images": "Pasted images",
    "messages": "Unused texts of commits and pull requests",
    "views": "Abandoned copies of trees",
}
_UNITS: Final = ("kB", "MB", "GB", "TB")
_BYTES_PER_UNIT: Final = 1000


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    home = Home.find(environ)
    if args.session is not None:
        if args.older_than is not None:
            raise UserError("Give --session or --older-than, but not both.")
        cleaning = plan_deletion(home, environ, find_log(home.sessions, args.session).parent.name)
    else:
        age = _DEFAULT_AGE if args.older_than is None else args.older_than
        cleaning = plan_cleaning(home, environ, parse_age(age))
        print(printable(f"In {home.data}, counting as old what has not been used for {age}:\n"))

    _print_plan(cleaning)
    if not cleaning.offers:
        print("There is nothing to free.")
        return exit_codes.DONE
    total = _total(cleaning.offers)
    if args.yes or _agrees(total):
        return _free(cleaning.offers)
    return exit_codes.DONE


def parse_age(text: str) -> float:
    """Refuses `90` and `3m`, which would be read as seconds and minutes, and so take everything."""
    text = text.strip().lower()
    if re.fullmatch(r"0+[dhs]?", text):
        return 0.0
    seconds = parse_duration(text)
    if seconds is None or re.fullmatch(r"[\d.]+ *m?", text):
        raise UserError(f"--older-than cannot be {text!r}. Write it as 90d, 12h or 30min.")
    return seconds


def _print_plan(cleaning: Cleaning) -> None:
    for kind, heading in _HEADINGS.items():
        offers = [offer for offer in cleaning.offers if offer.kind == kind]
        if not offers:
            continue
        print(f"{heading}: {len(offers):,}, {_total(offers)}")
        for offer in sorted(offers, key=lambda offer: offer.name):
            print(printable(f"  {_size(offer.size):>8}  {offer.name}".replace("\n", " ")))
        print()
    if cleaning.kept:
        print("These stay:")
        for sentence in cleaning.kept:
            print(f"  {printable(one_line(sentence, 1000))}")
        print()


def _agrees(total: str) -> bool:
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        print(f"Nothing was removed. To free {total}, run this again with --yes.")
        return False
    try:
        answer = input(f"Remove these for good, and free {total}? [y/N] ")
    except EOFError:
        answer = ""
        print()
    if answer.strip().lower() in ("y", "yes"):
        return True
    print("Nothing was removed.")
    return False


def _free(offers: list[Offer]) -> int:
    removed = []
    try:
        for offer in offers:
            try:
                offer.remove()
            except UserError as error:
                print(printable(f"Not removed: {error}"), file=sys.stderr)
            except OSError as error:
                print(printable(f"Not removed: {offer.name}: {error.strerror}"), file=sys.stderr)
            else:
                removed.append(offer)
    except KeyboardInterrupt:
        print(f"\nStopped after freeing {_total(removed)}. Run it again for the rest.")
        raise
    print(f"Freed {_total(removed)}.")
    return exit_codes.DONE if len(removed) == len(offers) else exit_codes.FAILED


def _total(offers: list[Offer]) -> str:
    return _size(sum(offer.size for offer in offers))


def _size(count: int) -> str:
    text = f"{count} B"
    amount = float(count)
    for unit in _UNITS:
        if amount < _BYTES_PER_UNIT:
            break
        amount /= _BYTES_PER_UNIT
        text = f"{amount:.1f} {unit}"
    return text
