"""Every key, and what it does. Help and the palette are made from this table."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Final, Literal, NamedTuple

from pilothouse.core.base.spelling import suggestion

if TYPE_CHECKING:
    from pilothouse.core.session.replay import Replay
    from pilothouse.tui.app import Workbench
    from pilothouse.tui.session.controller import SessionController

Place = Literal["anywhere", "prompt", "pane", "replay"]


class Action(NamedTuple):
    keys: str
    purpose: str
    run: Callable[["Workbench"], object]


def _linked(run: Callable[["SessionController"], object]) -> Callable[["Workbench"], object]:
    return lambda app: run(app.link) if app.link else None


def _playing(run: Callable[["Replay"], object]) -> Callable[["Workbench"], object]:
    return lambda app: run(app.replay) if app.replay else None


ACTIONS: Final[dict[Place, dict[str, Action]]] = {
    "anywhere": {
        "escape": Action(
            "escape", "Go back, or interrupt; twice rewinds", lambda a: a.main.escape()
        ),
        "quit": Action("ctrl+c", "Clear the prompt; twice quits", lambda a: a.cancel()),
        "mode": Action("shift+tab", "Change the mode", _linked(lambda link: link.next_mode())),
        "palette": Action("ctrl+p", "Open the palette", lambda a: a.run_command("palette")),
        "help": Action("f1", "List the commands and keys", lambda a: a.run_command("help")),
        "plan": Action("ctrl+t", "Show or hide the plan", lambda a: a.deck.toggle("plan")),
        "output": Action("ctrl+o", "Show or hide the output", lambda a: a.deck.toggle("output")),
        "details": Action(
            "f2", "Open or fold all details", lambda a: a.transcript.toggle_details()
        ),
        "overview": Action("f3", "Show the whole run", lambda a: a.main.toggle_overview()),
        "agents": Action("f5", "Show or hide the agents", lambda a: a.deck.toggle("agents")),
        "next_pane": Action("tab", "Move to the next pane", lambda a: a.deck.focus_next()),
        "zoom": Action("f4", "Zoom the pane", lambda a: a.deck.zoom()),
        "shrink": Action("f7", "Make the pane smaller", lambda a: a.deck.grow(-1)),
        "grow": Action("f8", "Make the pane larger", lambda a: a.deck.grow(1)),
        "search": Action("ctrl+s", "Search the pane", lambda a: a.deck.begin_search()),
        "copy": Action(
            "alt+c", "Copy the selection or the last reply", lambda a: a.run_command("copy")
        ),
        "page_up": Action("pageup", "Scroll up", lambda a: a.deck.current.scroll_pages(-1)),
        "page_down": Action("pagedown", "Scroll down", lambda a: a.deck.current.scroll_pages(1)),
        "first": Action("ctrl+home", "Go to the start", lambda a: a.deck.current.jump((0, 0))),
        "latest": Action("ctrl+end", "Go to the latest", lambda a: a.deck.current.jump(None)),
    },
    "prompt": {
        "send": Action("enter", "Send; during a run, steer", lambda a: a.main.send()),
        "follow_up": Action(
            "alt+enter", "Queue for after the run", lambda a: a.main.send(later=True)
        ),
        "take_back": Action(
            "alt+up", "Take back what is queued", _linked(lambda link: link.take_back())
        ),
        "new_line": Action(
            "ctrl+j shift+enter", "Add a line (or \\ then Enter)", lambda a: a.prompt.type("\n")
        ),
        "previous": Action("up", "Up a line, or an earlier message", lambda a: a.main.step_up()),
        "next": Action("down", "Down a line, or a later message", lambda a: a.prompt.step(1)),
        "history": Action("ctrl+r", "Search earlier messages", lambda a: a.run_command("history")),
        "editor": Action("ctrl+g", "Write in your editor", lambda a: a.prompt.edit_outside()),
        "left": Action("left ctrl+b", "Back a character", lambda a: a.prompt.action_cursor_left()),
        "right": Action("right ctrl+f", "On a character", lambda a: a.prompt.action_cursor_right()),
        "word_left": Action(
            "alt+b ctrl+left alt+left", "Back a word", lambda a: a.prompt.action_cursor_word_left()
        ),
        "word_right": Action(
            "alt+f ctrl+right alt+right", "On a word", lambda a: a.prompt.action_cursor_word_right()
        ),
        "line_start": Action("ctrl+a home", "To the line's start", lambda a: a.prompt.to("start")),
        "line_end": Action("ctrl+e end", "To the line's end", lambda a: a.prompt.to("end")),
        "erase": Action(
            "backspace shift+backspace ctrl+h", "Delete backwards", lambda a: a.prompt.erase()
        ),
        "delete": Action(
            "delete ctrl+d", "Delete forwards", lambda a: a.prompt.action_delete_right()
        ),
        "cut_word": Action(
            "ctrl+w alt+backspace ctrl+backspace",
            "Cut the word before",
            lambda a: a.prompt.cut("word_before"),
        ),
        "cut_next_word": Action(
            "alt+d alt+delete", "Cut the word after", lambda a: a.prompt.cut("word_after")
        ),
        "cut_start": Action("ctrl+u", "Cut to the line's start", lambda a: a.prompt.cut("start")),
        "cut_end": Action("ctrl+k", "Cut to the line's end", lambda a: a.prompt.cut("end")),
        "yank": Action("ctrl+y", "Paste what was cut", lambda a: a.prompt.yank()),
        "undo": Action("ctrl+z ctrl+underscore", "Undo typing", lambda a: a.prompt.undo()),
    },
    "pane": {
        "up": Action("up", "The item above", lambda a: a.deck.current.move(-1)),
        "down": Action("down", "The item below", lambda a: a.deck.current.move(1)),
        "open": Action("enter", "Open the call or the task", lambda a: a.main.choose()),
        "fold": Action("space", "Open or fold it in place", lambda a: a.main.choose(fold=True)),
    },
    "replay": {
        "pause": Action("space", "Pause or play", _playing(lambda r: r.toggle_pause())),
        "seek_back": Action("left", "Seek back", _playing(lambda r: r.skip(-0.05))),
        "seek_on": Action("right", "Seek forward", _playing(lambda r: r.skip(0.05))),
        "seek_start": Action("home", "To the start", _playing(lambda r: r.skip(-1))),
        "seek_end": Action("end", "To the end", _playing(lambda r: r.skip(1))),
        "slower": Action("minus", "Play slower", _playing(lambda r: r.change_speed(-1))),
        "faster": Action("plus equals_sign", "Play faster", _playing(lambda r: r.change_speed(1))),
        "leave": Action("q", "Leave the replay", lambda a: a.exit()),
    },
}
BY_NAME: Final = {name: action for actions in ACTIONS.values() for name, action in actions.items()}
_KEY: Final = re.compile(
    r"((alt|ctrl|shift|super)\+)*(\w|f\d\d?|enter|escape|tab|space|backspace|delete|insert|home|end"
    r"|pageup|pagedown|up|down|left|right|minus|plus|equals_sign|underscore|comma|full_stop|slash"
    r"|backslash|semicolon|(left|right)_square_bracket)"
)
_SHOWN: Final = {
    "escape": "Esc",
    "pageup": "PgUp",
    "pagedown": "PgDn",
    "minus": "-",
    "plus": "+",
} | {"up": "↑", "down": "↓", "left": "←", "right": "→", "underscore": "_", "equals_sign": "="}


class Keymap:
    def __init__(self, own: Mapping[str, Sequence[str]] | None = None) -> None:
        """`own` is the `keys` setting. A key that it takes leaves the action that had it."""
        self.problems: list[str] = []
        chosen = {
            name: keys
            for name, given in (own or {}).items()
            if (keys := self._checked(name, given)) is not None
        }
        taken = {key for keys in chosen.values() for key in keys}
        self.keys = {
            name: chosen.get(name, [key for key in action.keys.split() if key not in taken])
            for name, action in BY_NAME.items()
        }
        self._names = {
            (place, key): name
            for place, actions in ACTIONS.items()
            for name in actions
            for key in self.keys[name]
        }

    def find(self, key: str, *places: Place) -> str | None:
        return next((self._names[at, key] for at in places if (at, key) in self._names), None)

    def label(self, name: str, most: int = 1) -> str:
        parts = (key.split("+") for key in self.keys[name][:most])
        return (
            ", ".join("+".join(_SHOWN.get(p, p.title()) for p in key) for key in parts)
            or "(no key)"
        )

    def _checked(self, name: str, given: Sequence[str]) -> list[str] | None:
        words = (word.lower().split("+") for text in given for word in re.findall(r"[^\s,]+", text))
        keys = ["+".join([*sorted(word[:-1]), word[-1]]) for word in words]
        if name not in BY_NAME:
            hint = suggestion(name, BY_NAME, "/help lists them.")
            self.problems.append(f"keys: there is no action {name!r}. {hint}")
        elif odd := [key for key in keys if not _KEY.fullmatch(key)]:
            self.problems.append(f"keys.{name}: {odd[0]!r} is no key. Write it like ctrl+g or f5.")
        elif name not in ACTIONS["replay"] and (typed := [key for key in keys if len(key) == 1]):
            self.problems.append(
                f"keys.{name}: {typed[0]!r} is needed for typing. Add ctrl+ or alt+."
            )
        elif name in ("send", "quit") and not keys:
            self.problems.append(f"keys.{name} cannot be empty. Give it a key.")
        else:
            return keys
        return None
