"""Reads what one session spent, from its log or from the record that outlives the log.

- The log is read as it was written, so a request that a rewind set aside still counts.
- A session's log has a copy of each charge of its sub-agents. Their own logs only name the model.
- Only the few kinds of line that bear on spend are parsed, one at a time.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.base.text import clean
from pilothouse.core.protocol.agents import COMMIT_SPENDER, SIDE_QUESTION_SPENDER, AgentSpent
from pilothouse.core.protocol.codec import parse_entry
from pilothouse.core.protocol.entries import AssistantMessage, LogEntry, ModelChanged, Starting
from pilothouse.core.protocol.replies import Spent, Usage
from pilothouse.core.session.store import LOG_NAME, folder_of, read_header, require_known_format
from pilothouse.core.session.worktree_record import read_worktree_record
from pilothouse.core.settings.home import Home
from pilothouse.core.system.repository import find_root

VERSION: Final = 1
"""Of the record of a deleted session's spend."""
UNKNOWN: Final = "unknown"
"""Stands for a model, a project or a day that the log does not give."""

_TYPE_FIELD: Final = re.compile(rb'"type": ?"(\w+)"')
_TYPE_WITHIN_BYTES: Final = 500
_TYPES_READ: Final = (
    b"assistant_message",
    b"agent_spent",
    b"compacted",
    b"starting",
    b"model_changed",
)
_STEP_FIELD: Final = b',"work":"step"'
"""A step's reply names its own model, so the entry that starts it need not be read."""
_REWOUND_SPENDER: Final = "rewound"


class Tokens(NamedTuple):
    """The counts of `Usage`, in a form that is cheap to hold and to compare."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0


class Charge(NamedTuple):
    """What one request to a model used."""

    entry: int
    """The id of its entry in the log. A fork's copy has the same id and the same time."""
    at: float
    model: str
    tokens: Tokens
    cost_usd: float | None
    is_stand_in: bool = False
    """A fork's note of a request that a rewind had set aside. Its time and model are guesses."""


@dataclass
class SessionSpend:
    """All the charges of one session."""

    family: str
    project: str
    charges: list[Charge] = field(default_factory=list)
    damaged_lines: int = 0


def family_of(log: Path) -> str:
    """Returns a name that a session shares with its forks, or "" if its first line is damaged."""
    header = read_header(log)
    if header.get("type") != "session_started":
        return ""
    return f"{header.get('at')} {header.get('cwd')}"


def read_log_spend(log: Path) -> SessionSpend:
    """Raises `OSError`, or `UserError` for a log of a later format."""
    require_known_format(log)
    reader = _ChargeReader(log.parent / "agents")
    charges = list(reader.read(log))
    return SessionSpend(family_of(log), _project_of(log), charges, reader.damaged_lines)


def spend_record_path(home: Home, session: str) -> Path:
    return home.spent / f"{session}.json"


def save_spend_record(path: Path, spend: SessionSpend) -> None:
    """Raises `OSError`."""
    record = {
        "version": VERSION,
        "family": spend.family,
        "project": spend.project,
        "charges": spend.charges,
    }
    make_private(path.parent)
    replace_file(path, json.dumps(record, separators=(",", ":")).encode(), new_mode=0o600)


def read_spend_record(path: Path) -> SessionSpend | None:
    """Returns None if there is none, or one that is damaged or of a later version."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        record = json.loads(path.read_bytes())
        if record["version"] == VERSION:
            charges = [_stored_charge(Charge(*row)) for row in record["charges"]]
            return SessionSpend(str(record["family"]), str(record["project"]), charges)
    return None


def _stored_charge(row: Charge) -> Charge:
    """Gives each field its type, whatever the JSON held."""
    cost = None if row.cost_usd is None else float(row.cost_usd)
    tokens = Tokens(*map(int, row.tokens))
    return Charge(int(row.entry), float(row.at), str(row.model), tokens, cost, row.is_stand_in)


def _project_of(log: Path) -> str:
    if record := read_worktree_record(log.parent):
        return clean(str(record.origin))
    folder = folder_of(log)
    if folder is None:
        return UNKNOWN
    with suppress(OSError, ValueError):
        folder = find_root(folder)
    return clean(str(folder))


class _ChargeReader:
    """Follows one log, to tell which model each of its charges went to."""

    def __init__(self, agents: Path | None) -> None:
        """`agents` is the folder of the sub-agents' logs, if those are to be looked into."""
        self.damaged_lines = 0
        self._agents = agents
        self._model = UNKNOWN
        self._model_by_work: dict[str, str] = {}
        self._models_by_agent: dict[str, dict[Tokens, str]] = {}

    def read(self, log: Path) -> Iterator[Charge]:
        last_at = 0.0
        with log.open("rb") as file:
            for line in file:
                entry = self._parse(line)
                if entry is None:
                    continue
                last_at = entry.at or last_at
                self._note_model(entry)
                if not isinstance(entry, Spent):
                    continue
                tokens = _as_tokens(entry.usage)
                if any(tokens) or entry.cost_usd:
                    is_stand_in = isinstance(entry, AgentSpent) and not entry.at
                    model = self._model_of(entry, tokens)
                    yield Charge(entry.id, last_at, model, tokens, entry.cost_usd, is_stand_in)

    def _parse(self, line: bytes) -> LogEntry | None:
        """Returns None for a line that is damaged, or that has nothing to do with spend."""
        kind = _TYPE_FIELD.search(line, 0, _TYPE_WITHIN_BYTES)
        has_lost_bytes = b"\0" in line
        looks_whole = line.startswith(b"{") and line.endswith(b"}\n") and not has_lost_bytes
        if kind and looks_whole:
            is_start_of_step = line.startswith(_STEP_FIELD, kind.end())
            if is_start_of_step or kind[1] not in _TYPES_READ:
                return None
        entry = parse_entry(line)
        # With no line end, it may be what an engine is writing just now.
        if has_lost_bytes or (entry is None and line.endswith(b"\n") and line.strip()):
            self.damaged_lines += 1
        return entry

    def _note_model(self, entry: LogEntry) -> None:
        if isinstance(entry, ModelChanged | AssistantMessage):
            self._model = entry.model
        elif isinstance(entry, Starting):
            self._model_by_work[entry.work] = entry.subject

    def _model_of(self, entry: Spent, tokens: Tokens) -> str:
        if isinstance(entry, AssistantMessage):
            return entry.model
        if not isinstance(entry, AgentSpent) or entry.agent == COMMIT_SPENDER:
            return self._model_by_work.get("summary", self._model)
        if entry.agent == SIDE_QUESTION_SPENDER:
            return self._model_by_work.get("side_question", self._model)
        if entry.agent == _REWOUND_SPENDER:
            return UNKNOWN
        # A sub-agent's request is a step. The rest, such as a web search, ask the session's model.
        otherwise = UNKNOWN if entry.steps else self._model
        return self._models_of_agent(entry.agent).get(tokens, otherwise)

    def _models_of_agent(self, name: str) -> dict[Tokens, str]:
        """Returns the model of each charge in a sub-agent's log. It may have used several."""
        if self._agents is None or "/" in name:
            return {}
        if name not in self._models_by_agent:
            models = {}
            with suppress(OSError, ValueError):
                for charge in _ChargeReader(None).read(self._agents / name / LOG_NAME):
                    models[charge.tokens] = charge.model
            self._models_by_agent[name] = models
        return self._models_by_agent[name]


def _as_tokens(usage: Usage) -> Tokens:
    return Tokens(
        usage.input_tokens,
        usage.output_tokens,
        usage.cache_read_tokens,
        usage.cache_write_tokens,
        usage.reasoning_tokens,
    )
