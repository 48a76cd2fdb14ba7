"""Adds up what all sessions have spent, by day, project and model.

Each request counts once. A fork's log begins with a copy of its source's, so sessions are read one
family at a time, and a charge that the family has shown already is passed over. Only one family's
charges are in memory at once.
"""

import math
import operator
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pilothouse.core.base.errors import UserError
from pilothouse.core.housekeeping.charges import (
    UNKNOWN,
    Charge,
    SessionSpend,
    Tokens,
    family_of,
    read_log_spend,
    read_spend_record,
)
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.settings.home import Home


class UsageKey(NamedTuple):
    """When, where and on which model something was spent."""

    day: str
    """In local time, as `2027-01-05`."""
    project: str
    model: str


@dataclass(frozen=True)
class Total:
    """A sum of requests. What has no known price is counted apart, and never as free."""

    requests: int = 0
    tokens: Tokens = field(default_factory=Tokens)
    known_cost_usd: float = 0.0
    unpriced_requests: int = 0

    def __add__(self, other: "Total") -> "Total":
        return Total(
            self.requests + other.requests,
            Tokens(*map(operator.add, self.tokens, other.tokens)),
            self.known_cost_usd + other.known_cost_usd,
            self.unpriced_requests + other.unpriced_requests,
        )


@dataclass
class UsageReport:
    """All that was spent, and what could not be read."""

    totals: defaultdict[UsageKey, Total] = field(default_factory=lambda: defaultdict(Total))
    damaged_lines: int = 0
    unreadable: list[str] = field(default_factory=list)
    """The sessions that are left out, such as those of a later release."""

    @property
    def total(self) -> Total:
        return sum(self.totals.values(), Total())

    def grouped(self, name_of: Callable[[UsageKey], str]) -> dict[str, Total]:
        """Returns the totals by one part of their place, in the order of the names."""
        groups: defaultdict[str, Total] = defaultdict(Total)
        for place, total in self.totals.items():
            groups[name_of(place)] += total
        return dict(sorted(groups.items()))


_Identity = tuple[int, float, Tokens]
_Charges = dict[_Identity, tuple[Charge, str]]
"""Distinct charges, each with its project."""


def measure_usage(home: Home) -> UsageReport:
    """Reads every session's log, and the records of the sessions that were deleted."""
    report = UsageReport()
    families = _files_by_family(home)
    # A log whose first line is damaged may be of any family, so it is compared with them all.
    strays = _distinct_charges(families.pop("", []), report)
    for files in families.values():
        charges = _distinct_charges(files, report)
        _add(report, charges.values())
        if strays:
            for identity in charges:
                strays.pop(identity, None)
                strays.pop(_as_stand_in(identity), None)
    _add(report, strays.values())
    return report


def _files_by_family(home: Home) -> dict[str, list[Path]]:
    families = defaultdict(list)
    for record in sorted(home.spent.glob("*.json")):
        spend = read_spend_record(record)
        families[spend.family if spend else ""].append(record)
    for log in sorted(home.sessions.glob(f"*/{LOG_NAME}")):
        families[family_of(log)].append(log)
    return families


def _distinct_charges(files: list[Path], report: UsageReport) -> _Charges:
    charges: _Charges = {}
    for file in files:
        spend = _read(file)
        if spend is None:
            report.unreadable.append(file.parent.name if file.name == LOG_NAME else file.stem)
            continue
        report.damaged_lines += spend.damaged_lines
        for charge in spend.charges:
            identity = (charge.entry, charge.at, charge.tokens)
            if charge.is_stand_in:
                identity = _as_stand_in(identity)
            # A fork has no copy of the sub-agents' logs, so it cannot name their models.
            if identity not in charges or _names_more(charge, charges[identity][0]):
                charges[identity] = (charge, spend.project)
    for identity in list(charges):
        if identity != _as_stand_in(identity):
            charges.pop(_as_stand_in(identity), None)
    return charges


def _names_more(charge: Charge, copy: Charge) -> bool:
    return copy.model == UNKNOWN and charge.model != UNKNOWN


def _as_stand_in(identity: _Identity) -> _Identity:
    """Returns what a charge is known by in a fork that was made after a rewind set it aside."""
    entry, _at, tokens = identity
    return entry, 0.0, tokens


def _read(file: Path) -> SessionSpend | None:
    if file.name != LOG_NAME:
        return read_spend_record(file)
    try:
        return read_log_spend(file)
    except (OSError, UserError):
        return None


def _add(report: UsageReport, charges: Iterable[tuple[Charge, str]]) -> None:
    for charge, project in charges:
        if charge.cost_usd is None or not math.isfinite(charge.cost_usd):
            total = Total(1, charge.tokens, unpriced_requests=1)
        else:
            total = Total(1, charge.tokens, known_cost_usd=charge.cost_usd)
        report.totals[UsageKey(_day_of(charge.at), project, charge.model)] += total


def _day_of(at: float) -> str:
    try:
        return time.strftime("%Y-%m-%d", time.localtime(at)) if at else UNKNOWN
    except (OverflowError, OSError, ValueError):
        return UNKNOWN
