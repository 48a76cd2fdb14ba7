"""A session that resumes from its snapshot is the one that its whole log gives."""

import json
import random
from collections import deque
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest

from pilothouse.core.base.redaction import Redactor
from pilothouse.core.protocol.codec import encode, parse_entry
from pilothouse.core.protocol.entries import LogEntry, Notice, UserMessage
from pilothouse.core.protocol.safety import Rewound
from pilothouse.core.session import journal as journal_module
from pilothouse.core.session import snapshots
from pilothouse.core.session.fold_codec import decode_fold, encode_fold
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.log import Log
from pilothouse.core.session.rewind import stored_entries
from pilothouse.core.session.snapshots import SNAPSHOT_NAME, load_snapshot
from pilothouse.core.session.state import State

STORED_LOGS = sorted((Path(__file__).parents[2] / "stored").rglob("log.jsonl"))
PLACE = {"path": "a.py", "first": 1, "last": 1, "quote": ["x"]}
NEWER_KINDS = [
    {"type": "terms_set"},
    {"type": "briefed", "text": "Be brief."},
    {"type": "comment_added", "place": PLACE, "text": "Why?"},
    {"type": "comment_added", "place": PLACE, "text": "Wrong.", "severity": "high"},
    {"type": "comment_edited", "comment": 3, "text": "Why so?"},
    {"type": "comments_sent", "comments": [3]},
    {"type": "review_started", "scope": {}, "title": "All", "files": 1, "reviewers": 1},
    {"type": "review_finished", "findings": [4]},
    {"type": "comment_dropped", "comment": 4},
    {"type": "file_viewed", "path": "a.py", "version": "1"},
    {"type": "turn_started"},
    {"type": "starting", "work": "step", "subject": "one"},
    {"type": "count_corrected", "tokens": 9000},
    {"type": "engine_restarted"},
    {"type": "folder_moved", "cwd": "/moved"},
    {"type": "note_queued", "text": "A job ended."},
    {"type": "linter_dropped", "linter": "ruff", "reason": "Slow."},
    {"type": "plan_imported", "name": "plan.md", "title": "Plan", "text": "", "tasks": []},
    {"type": "tests_excused", "tests": ["test_a"], "may": "fail"},
    {"type": "verified", "proof": {"verdict": "checked"}},
]
"""Those that no stored log has."""
LOGS = [
    *(path.read_bytes().splitlines(keepends=True) for path in STORED_LOGS),
    [f"{json.dumps(entry | {'id': id})}\n".encode() for id, entry in enumerate(NEWER_KINDS, 1)],
]


@pytest.fixture(autouse=True)
def every_log_is_long(monkeypatch):
    monkeypatch.setattr(journal_module, "SNAPSHOT_BYTES", 1)
    monkeypatch.setattr(snapshots, "_sources", lambda: [Path(snapshots.__file__)])


@pytest.fixture
def log(tmp_path):
    """A log that has a snapshot."""
    path = tmp_path / "session" / "log.jsonl"
    with closing(Journal(path, Redactor([]))) as journal:
        journal.begin(tmp_path)
        for text in ("one", "two", "three"):
            journal.record(UserMessage(text=text))
    assert has_usable_snapshot(path)
    return path


def shape(value, seen):
    """Describes a value without the codec: its types, its contents, and what it shares."""
    if isinstance(value, set | frozenset):
        return type(value), set(value)
    if isinstance(value, tuple):
        return type(value), [shape(item, seen) for item in value]
    if hasattr(value, "model_dump"):
        return type(value), value.model_dump()
    if not (isinstance(value, list | dict | deque) or hasattr(value, "__dict__")):
        return type(value), value
    if isinstance(value, list | deque):
        parts = [getattr(value, "maxlen", None), *value]
    else:
        parts = (value if isinstance(value, dict) else vars(value)).items()
    number = seen.setdefault(id(value), len(seen))
    return type(value), number, [shape(part, seen) for part in parts]


def resumed_state(path):
    with closing(Journal(path, Redactor([]))) as journal:
        journal.resume()
        return journal.state


def assert_resumes_as_whole_fold(path):
    resumed = resumed_state(path)
    whole = State()
    for entry in stored_entries(path):
        whole.apply(entry)
    assert shape(resumed, {}) == shape(whole, {})


def has_usable_snapshot(path):
    with closing(Log(path)) as log:
        log.claim()
        return load_snapshot(log) is not None


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def rewrite(path, change):
    path.write_bytes(change(path.read_bytes()))


def test_the_logs_have_every_kind_of_entry():
    kinds = {type(parse_entry(line)) for lines in LOGS for line in lines}
    assert set(get_args(LogEntry)) - kinds == set(), "Add one to NEWER_KINDS."


@pytest.mark.parametrize("number", range(len(LOGS)))
def test_a_snapshot_and_its_tail_equal_the_whole_fold(tmp_path, number):
    lines = LOGS[number]
    cuts = random.Random(number).sample(range(1, len(lines)), min(8, len(lines) - 1))
    path = tmp_path / "log.jsonl"
    written = 0
    for cut in [*sorted(cuts), len(lines)]:
        tail = b"".join(lines[written:cut])
        append(path, tail)
        if written and b'"type":"rewound"' not in tail:
            assert has_usable_snapshot(path)
        assert_resumes_as_whole_fold(path)
        written = cut


CHANGES = {
    "missing": lambda log, snapshot: snapshot.unlink(),
    "empty": lambda log, snapshot: snapshot.write_bytes(b""),
    "cut": lambda log, snapshot: rewrite(snapshot, lambda data: data[:-9]),
    "altered": lambda log, snapshot: rewrite(snapshot, lambda data: data.replace(b"two", b"owt")),
    "log cut": lambda log, _: rewrite(log, lambda data: data[: data.rindex(b'{"id"')]),
    "log altered": lambda log, _: rewrite(log, lambda data: data.replace(b'"two"', b'"owt"')),
    "rewound past": lambda log, _: append(log, encode(Rewound(id=5, to=4))),
    "tail damaged": lambda log, _: append(log, b'{"id":5,"ty'),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_snapshot_that_does_not_fit_is_ignored_and_rebuilt(log, change):
    CHANGES[change](log, log.with_name(SNAPSHOT_NAME))
    assert not has_usable_snapshot(log)
    assert_resumes_as_whole_fold(log)
    assert has_usable_snapshot(log)


def test_a_snapshot_from_other_code_is_ignored(log, monkeypatch):
    monkeypatch.setattr(snapshots, "_sources", lambda: [Path(journal_module.__file__)])
    assert not has_usable_snapshot(log)


def test_code_that_was_upgraded_while_it_ran_leaves_no_snapshot(log, monkeypatch):
    log.with_name(SNAPSHOT_NAME).unlink()
    monkeypatch.setattr(journal_module, "_RUNNING_SINCE", 0)
    resumed_state(log)
    assert not log.with_name(SNAPSHOT_NAME).exists()


def test_resuming_folds_only_the_tail(log, monkeypatch):
    append(log, encode(Notice(id=5, text="Later.")))
    folded = []
    monkeypatch.setattr(State, "apply", lambda _, entry: folded.append(entry.id))
    resumed_state(log)
    assert folded == [5]


def test_a_rewind_and_a_damaged_line_are_still_known_after_a_snapshot(log):
    append(log, b"damaged\n" + encode(Rewound(id=5, to=4)))
    resumed_state(log)
    assert has_usable_snapshot(log)
    with closing(Journal(log, Redactor([]))) as journal:
        journal.resume()
        assert b"three" not in b"".join(journal.past_lines())
        assert "first at line 5" in journal.take_opening_entries()[0].text


def test_a_snapshot_is_private_and_a_short_log_has_none(log, monkeypatch):
    snapshot = log.with_name(SNAPSHOT_NAME)
    assert snapshot.stat().st_mode & 0o777 == 0o600
    snapshot.unlink()
    monkeypatch.undo()
    resumed_state(log)
    assert not snapshot.exists()


def test_a_snapshot_that_cannot_be_written_is_no_error(log):
    log.with_name(SNAPSHOT_NAME).unlink()
    log.with_name(SNAPSHOT_NAME).mkdir()
    assert_resumes_as_whole_fold(log)


def test_a_new_field_is_kept_or_else_refused():
    state = State()
    state.history.novelty = {("a", 1): {2.5}}
    assert decode_fold(encode_fold(state)).history.novelty == {("a", 1): {2.5}}
    state.history.novelty = Path("a")
    with pytest.raises(TypeError, match="cannot hold"):
        encode_fold(state)


@pytest.mark.parametrize(
    "kind",
    [
        "os:getcwd",
        "pilothouse.core.session.log:Log",
        "pilothouse.core.session.log:Path",
        "pilothouse.core.session.log:has_writer",
        "pilothouse.core.session.unknown:State",
    ],
)
def test_reading_makes_nothing_but_data(kind):
    with pytest.raises(ValueError, match="cannot hold"):
        decode_fold(json.dumps({kind: []}).encode())
