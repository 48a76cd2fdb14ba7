"""A window that begins on the board, and a day's worth of cards for pictures of it."""

from contextlib import asynccontextmanager, contextmanager
from unittest.mock import patch

from pilothouse.core.client.board import CardList
from pilothouse.core.protocol.cards import Peek, PeekItem, SessionCard
from support.bench import eventually
from support.screen import Person, workbench

NOW = 1_800_000_000
MINUTE = 60


def board_window(launch, keys=None, **more):
    def make_board(app):
        return app.begin_with_board(launch, keys or {}, shows_all=False)

    return workbench(launch, cover=make_board, **more)


@asynccontextmanager
async def at_the_board(bench, *, size=(100, 30), keys=None, **more):
    app = board_window(bench.launch(), keys, **more)
    async with app.run_test(size=size) as pilot:
        await eventually(lambda: app.board.has_looked)
        yield Person(pilot)


def listing(cards):
    """Has the board list these cards, which a test may change, in place of the stored ones."""
    return patch.object(CardList, "cards", lambda _, stored: list(cards[:stored]))


def _card(name, title, state, minutes, ago=0, **more):
    fields = {"branch": f"pilothouse/{name}", "worktree": f"/trees/{name}", "cwd": "/shop"} | more
    return SessionCard(
        id=f"20270115-080000-{name}",
        title=title,
        state=state,
        project="/shop",
        working_seconds=minutes * MINUTE,
        updated=NOW - ago * MINUTE,
        **fields,
    )


def _size(added, removed, cost_usd):
    return {"added": added, "removed": removed, "cost_usd": cost_usd}


def _tasks(done, total, task=""):
    return {"tasks_done": done, "tasks_total": total, "task": task}


BUSY_DAY = (
    _card("9f2c1e", "Move invoices to Postgres", "waiting", 6, question_kind="plan", cost_usd=0.41),
    _card("41b7d0", "Upgrade to Django 6", "waiting", 34, question_kind="tool",
          **_tasks(3, 7, "I-004 Replace the old middleware"), **_size(212, 187, 2.86)),
    _card("c03a58", "Add CSV export", "running", 12,
          **_tasks(2, 3, "I-003 Wire up the --csv flag"), **_size(96, 8, 0.92)),
    _card("7de914", "Speed up the search page", "retrying", 71, retry_at=NOW + 150,
          reason="The provider is overloaded (529)", **_tasks(4, 5), **_size(340, 122, 5.17)),
    _card("e85b23", "Fix the flaky date test", "done", 4, 9, verdict="proved", landing="to_land",
          **_size(7, 3, 0.28)),
    _card("2a6f77", "Round totals to cents", "unfinished", 18, 47, verdict="failing",
          reason="test_refund_total fails", **_tasks(1, 2), **_size(31, 12, 1.34)),
    _card("5d08aa", "Cache the exchange rates", "done", 9, 130, verdict="proved", landing="landed",
          **_size(58, 11, 0.77)),
    _card("b19c40", "Explain the tax rules", "done", 1, 1500, branch="main", worktree=None,
          cost_usd=0.06),
)  # fmt: skip
LATEST_OUTPUT = Peek(
    items=(
        PeekItem(kind="reply", text="The writer is done. Next is the **flag** in `cli.py`."),
        PeekItem(kind="call", text="edit shop/cli.py"),
        PeekItem(kind="output", text="Edited shop/cli.py (+9 −1)."),
        PeekItem(kind="call", text="bash pytest -q tests/test_export.py"),
        PeekItem(kind="output", text="......\n6 passed in 0.41s"),
    )
)


async def _peek(_home, _session):
    return LATEST_OUTPUT


@contextmanager
def busy_day():
    """Has a board show `BUSY_DAY`, with its clock stopped."""
    with (
        listing(BUSY_DAY),
        patch("pilothouse.tui.board.board.peek", _peek),
        patch("pilothouse.tui.board.canvas.now", lambda: NOW),
    ):
        yield
