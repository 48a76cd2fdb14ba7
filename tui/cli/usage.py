"""`pilothouse usage`: prints tokens and spend by day, project and model."""

import argparse
import json
from collections.abc import Mapping
from operator import attrgetter
from typing import Final

from pilothouse.core.base.text import counted, one_line, printable
from pilothouse.core.housekeeping.usage import Total, UsageReport, measure_usage
from pilothouse.core.protocol.amounts import format_amount
from pilothouse.core.settings.home import Home
from pilothouse.tui.cli import exit_codes

_GROUPS: Final = ("day", "project", "model")
_COLUMNS: Final = ("Requests", "Input", "Cached", "Output", "Spend")
_COST_DIGITS: Final = 8


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    report = measure_usage(Home.find(environ))
    if args.json:
        print(json.dumps(_as_json(report)))
        return exit_codes.DONE
    if report.totals:
        _print_tables(report)
    else:
        print("No tokens have been used yet. Start a session with: pilothouse")
    for caveat in _caveats(report):
        print(printable(caveat))
    return exit_codes.DONE


def _as_json(report: UsageReport) -> dict[str, object]:
    described: dict[str, object] = {"total": _figures(report.total)}
    for group in _GROUPS:
        totals = report.grouped(attrgetter(group))
        described[f"by_{group}"] = [{group: name, **_figures(totals[name])} for name in totals]
    places = sorted(report.totals)
    described["rows"] = [place._asdict() | _figures(report.totals[place]) for place in places]
    described["damaged_lines"] = report.damaged_lines
    described["unreadable_sessions"] = report.unreadable
    return described


def _figures(total: Total) -> dict[str, object]:
    known_cost = round(total.known_cost_usd, _COST_DIGITS)
    return {
        "requests": total.requests,
        **total.tokens._asdict(),
        "cost_usd": None if total.unpriced_requests else known_cost,
        "known_cost_usd": known_cost,
        "unpriced_requests": total.unpriced_requests,
    }


def _print_tables(report: UsageReport) -> None:
    """The names come last, so that a long path moves no figure out of its column."""
    tables = []
    for group in _GROUPS:
        totals = report.grouped(attrgetter(group))
        rows = [_row(name, total) for name, total in totals.items()]
        tables.append([(*_COLUMNS, group.capitalize()), *rows])
    tables.append([_row("Total", report.total)])
    all_rows = [row for table in tables for row in table]
    widths = [max(len(row[column]) for row in all_rows) for column in range(len(_COLUMNS))]
    for table in tables:
        for *figures, name in table:
            print(*map(str.rjust, figures, widths), name, sep="  ")
        if table is not tables[-1]:
            print()


def _row(name: str, total: Total) -> tuple[str, ...]:
    tokens = total.tokens
    counts = (total.requests, tokens.input_tokens, tokens.cache_read_tokens, tokens.output_tokens)
    return (*(f"{count:,}" for count in counts), _spend(total), printable(one_line(name)))


def _spend(total: Total) -> str:
    if total.unpriced_requests == total.requests:
        return "unknown"
    known = format_amount("cost", total.known_cost_usd)
    return f"{known} + unknown" if total.unpriced_requests else known


def _caveats(report: UsageReport) -> list[str]:
    caveats = []
    if unpriced := report.total.unpriced_requests:
        caveats.append(
            f"The price of {counted(unpriced, 'request')} is unknown. "
            "Give a model's price in the settings, to count its next ones."
        )
    if report.damaged_lines:
        lines = counted(report.damaged_lines, "damaged line")
        caveats.append(f"Passed over {lines}, so the true figures may be higher.")
    if report.unreadable:
        names = one_line(", ".join(report.unreadable))
        caveats.append(f"Left out, as unreadable or from a newer Pilothouse: {names}")
    return caveats
