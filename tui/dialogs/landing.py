"""Shows a landing or its undo as it goes, and then what can be done about its outcome."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Final, NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen

from pilothouse.core.base.cancellation import cancel_once
from pilothouse.core.base.debug_log import report_bug
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import printable
from pilothouse.core.engine.landing.hand_back import hand_back, update_worktree
from pilothouse.core.engine.landing.land import land_session
from pilothouse.core.engine.landing.outcome import LandingOutcome
from pilothouse.core.engine.landing.undo import undo_landing
from pilothouse.core.protocol.commands import Submit
from pilothouse.core.session.cards import read_card
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.panes.widgets import Lines
from pilothouse.tui.render.lines import BLANK, Chrome, Line, fit, span, wrap
from pilothouse.tui.render.palette import Palette

_ROWS_AROUND_TEXT: Final = 8
_PAGE_ROWS: Final = 8
_SCROLLS: Final = {"up": -1, "down": 1, "pageup": -_PAGE_ROWS, "pagedown": _PAGE_ROWS}
_MARGIN: Final = (Chrome(" "),)


class _Choice(NamedTuple):
    """What one key does once the work has ended."""

    label: str
    work: Callable[[], Awaitable[None]]


class LandingDialog(ModalScreen[None]):
    """Lands one session. It needs no open session, so the board shows it too."""

    def __init__(
        self,
        launch: Launch,
        session: str,
        *,
        undoes: bool = False,
        on_outcome: Callable[[LandingOutcome], object] = lambda _: None,
        tell_session: Callable[[Submit], object] | None = None,
    ) -> None:
        """`tell_session` sends the session a message. By default its engine is looked for."""
        super().__init__(classes="dialog")
        self._launch = launch
        self._session = session
        self._undoes = undoes
        self._on_outcome = on_outcome
        self._tell_session = tell_session
        self._supervisor = Supervisor()
        self._work: asyncio.Task[None] | None = None
        self._progress: list[str] = []
        self._outcome: LandingOutcome | None = None
        self._problem = ""
        self._first_row = 0
        self._lines = Lines(self._draw)

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            card = read_card(Home.find(self._launch.environ).sessions / self._session / LOG_NAME)
            name = f"“{card.title}”" if card and card.title else self._session
            frame.border_title = Content(printable(f"Land {name}"))
            yield self._lines

    def on_mount(self) -> None:
        self._start(self._undo if self._undoes else self._land)

    async def on_unmount(self) -> None:
        await self._supervisor.cancel()

    def press(self, event: events.Key) -> None:
        if self._work:
            if event.key == "escape":
                cancel_once(self._work)
        elif event.key in ("escape", "enter"):
            self.dismiss()
        elif choice := self._choices().get(event.key):
            self._start(choice.work)
        elif event.key in _SCROLLS:
            self._first_row = max(0, self._first_row + _SCROLLS[event.key])
            self._redraw()

    def paste(self, text: str) -> None:
        """There is nothing to type in."""

    def _choices(self) -> dict[str, _Choice]:
        outcome = self._outcome
        if outcome is None:
            return {"r": _Choice("try again", self._undo if self._undoes else self._land)}
        if outcome.status == "landed":
            return {"u": _Choice("undo", self._undo)}
        if outcome.succeeded or outcome.handed_back:
            return {}
        choices = {"r": _Choice("try again", self._land)}
        if outcome.can_be_handed_back:
            handing_back = _Choice("hand back to the session", partial(self._hand_back, outcome))
            choices = {"h": handing_back, **choices}
        return choices

    def _start(self, work: Callable[[], Awaitable[None]]) -> None:
        self._progress = []
        self._outcome = None
        self._problem = ""
        self._first_row = 0
        self._work = self._supervisor.start(self._run(work), "a landing")
        self._redraw()

    async def _run(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            await work()
        except UserError as error:
            self._problem = str(error)
        except asyncio.CancelledError:
            self._problem = "Stopped."
            raise
        except Exception as error:  # noqa: BLE001
            self._problem = report_bug(error, "a landing")
        finally:
            self._work = None
            self._redraw()

    async def _land(self) -> None:
        self._undoes = False
        self._show(await land_session(self._launch, self._session, self._report))

    async def _undo(self) -> None:
        self._undoes = True
        self._show(await undo_landing(self._launch, self._session, self._report))

    async def _hand_back(self, failed: LandingOutcome) -> None:
        if self._tell_session:
            self._tell_session(await update_worktree(self._launch, failed, self._report))
            self.dismiss()
        else:
            await hand_back(self._launch, failed, self._report)
            self._outcome = failed.model_copy(update={"handed_back": True})

    def _show(self, outcome: LandingOutcome) -> None:
        self._outcome = outcome
        self._on_outcome(outcome)

    def _report(self, line: str) -> None:
        self._progress.append(line)
        self._redraw()

    def _redraw(self) -> None:
        if self._lines.is_attached and self._lines.is_mounted:
            self._lines.update()

    def _draw(self, width: int, palette: Palette) -> list[Line]:
        lines = self._draw_text(width - 1, palette)
        room = max(1, self.app.size.height - _ROWS_AROUND_TEXT)
        last_start = max(0, len(lines) - room)
        start = last_start if self._work else min(self._first_row, last_start)
        if self._work:
            keys = ["Esc stops"]
        else:
            self._first_row = start
            keys = [f"{key} {choice.label}" for key, choice in self._choices().items()]
            keys += ["↑↓ scroll", "Esc closes"] if last_start else ["Esc closes"]
        hint = fit([span(f" {' · '.join(keys)}", palette.accent)], width)
        return [*lines[start : start + room], BLANK, hint]

    def _draw_text(self, width: int, palette: Palette) -> list[Line]:
        outcome = self._outcome
        if self._problem:
            texts = [(self._problem, palette.error)]
        elif outcome is None:
            *done, current = self._progress or ["Reading the two trees"]
            texts = [*((line, palette.muted) for line in done), (f"{current}…", palette.text)]
        elif outcome.handed_back:
            texts = [("Handed back. Land again once the session has mended it.", palette.text)]
        else:
            warnings = [line for line in self._progress if line.startswith("Warning")]
            texts = [
                (outcome.headline, palette.success if outcome.succeeded else palette.error),
                ("", palette.text),
                *((line, palette.text) for line in outcome.details),
                *((line, palette.warning) for line in warnings),
                *((line, palette.muted) for line in outcome.output.splitlines() or outcome.files),
            ]
        lines: list[Line] = []
        for text, style in texts:
            lines += wrap([span(printable(text), style)], width, _MARGIN) or [BLANK]
        return lines
