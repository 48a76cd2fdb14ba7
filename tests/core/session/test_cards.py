"""Listing stored sessions: cards, the index of activity, and titles."""

import os
import shutil
from pathlib import Path

import pytest

from pilothouse.core.client.board import CardList, peek
from pilothouse.core.protocol.cards import SessionCard
from pilothouse.core.protocol.codec import encode
from pilothouse.core.protocol.entries import Result, SessionStarted, TurnStarted, UserMessage
from pilothouse.core.protocol.proof import Proof
from pilothouse.core.protocol.replies import Usage
from pilothouse.core.protocol.safety import Rewound
from pilothouse.core.session import cards, log_ends, store
from pilothouse.core.session.activity import INDEX_NAME
from pilothouse.core.session.listing import recent_sessions
from pilothouse.core.session.log import Log
from pilothouse.core.session.titles import short_title
from pilothouse.core.session.worktree_record import WorktreeRecord, save_worktree_record
from pilothouse.core.settings.home import Home

LONG_AGO = 1_700_000_000
RESULT = Result(
    status="done", session="", text="", usage=Usage(), cost_usd=0.25, proof=Proof(verdict="proved")
)


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home", tmp_path / "home")


@pytest.fixture
def project(tmp_path):
    (tmp_path / "shop/.git").mkdir(parents=True)
    return tmp_path.resolve() / "shop"


def stored(home, name, folder, *later, at=0):
    """Stores a session with no card, as an earlier release did."""
    log = home.sessions / name / "log.jsonl"
    log.parent.mkdir(parents=True)
    header = SessionStarted(format=1, session=name, cwd=str(folder), at=LONG_AGO)
    entries = [header, TurnStarted(), UserMessage(text=f"work on {name}"), *later]
    numbered = (entry.model_copy(update={"id": id}) for id, entry in enumerate(entries, 1))
    log.write_bytes(b"".join(map(encode, numbered)))
    os.utime(log, (LONG_AGO + at, LONG_AGO + at))
    os.utime(home.sessions, (LONG_AGO + at, LONG_AGO + at))
    return log


def ids(card_list, count=50):
    return [card.id for card in card_list.cards(count)]


def count_calls(monkeypatch, module, name):
    made = []
    function = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: made.append(given) or function(*given))
    return made


def go_live(home, log, state):
    """Takes the log as an engine does, and leaves a card. Closing the result is like a kill."""
    writer = Log(log)
    writer.claim()
    home.sockets.mkdir(exist_ok=True)
    (home.sockets / log.parent.name).touch()
    card = SessionCard(id=log.parent.name, state=state, question=7, added=3)
    cards.save_card(log, cards.StoredCard(log_bytes=log.stat().st_size, card=card))
    return writer


async def test_neither_a_card_nor_a_look_loads_a_whole_log(home, project, monkeypatch):
    filler = [UserMessage(text=f"message {n} " + "x" * 500) for n in range(3000)]
    stored(home, "long", project, *filler, RESULT)
    parsed = count_calls(monkeypatch, log_ends, "parse_entry")
    reads = count_calls(monkeypatch, os, "pread")
    monkeypatch.setattr(Log, "_lines", None)
    (card,) = CardList(home).cards()
    assert (card.title, card.state, card.started) == ("work on long", "done", LONG_AGO)
    assert (card.cost_usd, card.verdict, card.added) == (0.25, "proved", None)
    assert (await peek(home, "long")).items[-1].text.startswith("message 2999")
    assert len(parsed) < 40 and 0 < sum(size for _, size, _ in reads) < 50_000


async def test_a_look_leaves_out_what_was_rewound(home, project):
    stored(home, "a", project, UserMessage(text="gone"), Rewound(to=4), UserMessage(text="kept"))
    assert [item.text for item in (await peek(home, "a")).items] == ["work on a", "kept"]


@pytest.mark.parametrize("state", ["waiting", "running", "retrying"])
def test_a_dead_engine_s_card_is_never_in_a_turn(home, project, state):
    writer = go_live(home, stored(home, "a", project), state)
    card_list = CardList(home, project)
    assert card_list.cards()[0].state == state
    writer.close()
    (card,) = card_list.cards()
    assert (card.state, card.live, card.question, card.added) == ("interrupted", False, None, 3)
    assert card_list.count_waiting() == 0


def test_a_card_that_is_behind_its_log_or_damaged_gives_way_to_it(home, project):
    log = stored(home, "a", project)
    go_live(home, log, "running").close()
    with log.open("ab") as file:
        file.write(encode(RESULT))
    assert cards.read_card(log).state == "done"
    log.with_name(cards.CARD_NAME).write_bytes(b'{"version":1,"ca\0\0')
    assert cards.read_card(log).state == "done"


def test_waiting_sessions_come_first_and_an_idle_refresh_parses_nothing(home, project, monkeypatch):
    writers = [
        go_live(home, stored(home, state, project, at=at), state)
        for at, state in enumerate(["waiting", "running"])
    ]
    stored(home, "newest", project, RESULT, at=9)
    card_list = CardList(home, project)
    assert ids(card_list) == ["waiting", "running", "newest"]
    assert ids(card_list, 0) == ["waiting", "running"]
    loaded = count_calls(monkeypatch, cards, "load_card")
    assert len(card_list.cards()) == 3 and not loaded
    for writer in writers:
        writer.close()


def test_a_page_visits_few_of_many_sessions_and_starts_with_a_resumed_one(
    home, project, monkeypatch
):
    logs = [
        stored(home, f"s{n:03}", project if n < 2 else f"{project}ping", RESULT, at=n)
        for n in range(200)
    ]
    assert ids(CardList(home), 2) == ["s199", "s198"]
    logs[0].touch()
    store.note_activity(logs[0])
    headers = count_calls(monkeypatch, store, "read_header")
    listed = count_calls(monkeypatch, os, "listdir")
    assert ids(CardList(home), 2) == ["s000", "s199"]
    assert ids(CardList(home, project)) == ["s000", "s001"]
    assert store.find_latest_log(home.sessions, project) == logs[0]
    assert len(recent_sessions(home.sessions, project, 5)) == 2
    assert len(headers) < 20 and (home.sessions,) not in listed

    (home.data / INDEX_NAME).unlink()
    assert ids(CardList(home), 2) == ["s000", "s199"]


@pytest.mark.parametrize(
    "index", [None, b"", b'{"version":1}\n["a","/x', b'{"version":1}\n\0,"\n', b'{"version":2}\n']
)
def test_sessions_come_and_go_whatever_has_become_of_the_index(home, project, index):
    stored(home, "a", project, RESULT)
    card_list = CardList(home, project)
    assert ids(card_list) == ["a"]
    if index is not None:
        (home.data / INDEX_NAME).write_bytes(index)
    stored(home, "b", project, RESULT, at=1)
    assert ids(card_list) == ["b", "a"]
    shutil.rmtree(home.sessions / "a")
    assert ids(card_list) == ["b"]
    if index == b'{"version":2}\n':
        assert (home.data / INDEX_NAME).read_bytes() == index


def test_a_project_has_its_subfolders_and_worktrees_but_no_nested_repository(home, project):
    tree = home.trees.resolve() / "one/shop"
    for root in (tree, project / "vendor"):
        (root / ".git").mkdir(parents=True)
    stored(home, "below", project / "src", RESULT)
    stored(home, "nested", project / "vendor", RESULT, at=1)
    log = stored(home, "apart", project, RESULT, at=2)
    save_worktree_record(log.parent, WorktreeRecord(tree, "topic", project, base=""))
    card_list = CardList(home, project)
    assert ids(card_list) == ids(CardList(home, tree)) == ["apart", "below"]
    assert (card_list.cards()[0].branch, Path(card_list.cards()[0].worktree)) == ("topic", tree)
    shutil.rmtree(tree)
    assert card_list.cards()[0].worktree is None


@pytest.mark.parametrize(
    ("request_text", "title"),
    [
        ("add CSV export", "add CSV export"),
        ("Hi, could you please fix the flaky date test? It fails.", "fix the flaky date test"),
        (
            "In the parser, allow trailing commas. Add tests.",
            "In the parser, allow trailing commas",
        ),
        ("Fix `total` in @src/shop/cart/prices.py", "Fix total in prices.py"),
        ("```\nTraceback\n```\nWhy does this happen on start?", "Why does this happen on start"),
        ("# Move to version 2.1 of the API\n\nDetails.", "Move to version 2.1 of the API"),
        (
            "Rewrite the retry logic of the uploader so that it backs off",
            "Rewrite the retry logic of the uploader…",
        ),
        ("修" * 60, "修" * 47 + "…"),
        ("please", "please"),
        ("...", "..."),
        ("", ""),
    ],
)
def test_a_title_is_the_gist_of_the_request(request_text, title):
    assert short_title(request_text) == title
