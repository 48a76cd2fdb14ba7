"""Every action that a key can run, and the keys that it has by default.

Help, the palette and the `keys` setting are made from this table. What each action does is in
`commands/actions.py`, `commands/changes` or `board/screen.py`.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Final, Literal, NamedTuple

from pilothouse.core.base.spelling import suggestion

Scope = Literal["anywhere", "command", "prompt", "pane", "changes", "board", "replay"]
"""Where an action's keys work."""
Handlers = dict[str, Callable[[], object]]
"""What runs each action, by the action's name."""


class Action(NamedTuple):
    """Something that a key does."""

    keys: str
    """The default keys, with spaces between them."""
    purpose: str


# Users' settings hold these names, so a name is never changed or removed.
ACTIONS: Final[dict[Scope, dict[str, Action]]] = {
    "anywhere": {
        "escape": Action("escape", "Go back, or interrupt; twice rewinds"),
        "quit": Action("ctrl+c", "Clear the prompt; twice quits"),
        "suspend": Action("ctrl+z", "Go to the shell; fg comes back"),
        "mode": Action("shift+tab", "Change the mode"),
        "palette": Action("ctrl+p", "Open the palette"),
        "help": Action("f1", "List the commands and keys"),
        "plan": Action("ctrl+t", "Show or hide the plan or the proof"),
        "output": Action("ctrl+o", "Show or hide the output"),
        "details": Action("f2", "Open or fold all details"),
        "overview": Action("f3", "Show the whole run"),
        "agents": Action("f5", "Show or hide the agents"),
        "changes": Action("f6", "Review the changes"),
        "board": Action("f9", "Go to the board of sessions, and back"),
        "worktree": Action("alt+w", "Start a session in its own worktree"),
        "next_pane": Action("tab", "Move to the next pane"),
        "zoom": Action("f4", "Zoom the pane"),
        "shrink": Action("f7", "Make the pane smaller"),
        "grow": Action("f8", "Make the pane larger"),
        "search": Action("ctrl+s", "Search the pane"),
        "copy": Action("alt+c", "Copy the selection or the last reply"),
        "page_up": Action("pageup", "Scroll up"),
        "page_down": Action("pagedown", "Scroll down"),
        "first": Action("ctrl+home", "Go to the start"),
        "latest": Action("ctrl+end", "Go to the latest"),
    },
    "command": {
        "background": Action("ctrl+b", "Send it to the background"),
    },
    "prompt": {
        "send": Action("enter", "Send; during a run, steer"),
        "follow_up": Action("alt+enter", "Queue for after the run"),
        "take_back": Action("alt+up", "Take back what is queued"),
        "new_line": Action("ctrl+j shift+enter", "Add a line (or \\ then Enter)"),
        "previous": Action("up", "Up a line, or an earlier message"),
        "next": Action("down", "Down a line, or a later message"),
        "history": Action("ctrl+r", "Search earlier messages"),
        "editor": Action("ctrl+g", "Write in your editor"),
        "left": Action("left ctrl+b", "Back a character"),
        "right": Action("right ctrl+f", "On a character"),
        "word_left": Action("alt+b ctrl+left alt+left", "Back a word"),
        "word_right": Action("alt+f ctrl+right alt+right", "On a word"),
        "line_start": Action("ctrl+a home", "To the line's start"),
        "line_end": Action("ctrl+e end", "To the line's end"),
        "erase": Action("backspace shift+backspace ctrl+h", "Delete backwards"),
        "delete": Action("delete ctrl+d", "Delete forwards"),
        "cut_word": Action("ctrl+w alt+backspace ctrl+backspace", "Cut the word before"),
        "cut_next_word": Action("alt+d alt+delete", "Cut the word after"),
        "cut_start": Action("ctrl+u", "Cut to the line's start"),
        "cut_end": Action("ctrl+k", "Cut to the line's end"),
        "yank": Action("ctrl+y", "Paste what was cut"),
        "paste": Action("ctrl+v alt+v", "Paste an image, or what was copied here"),
        "undo": Action("ctrl+underscore alt+u ctrl+shift+minus", "Undo typing"),
        "redo": Action("alt+z ctrl+shift+z", "Redo typing"),
    },
    "pane": {
        "up": Action("up", "The item above"),
        "down": Action("down", "The item below"),
        "open": Action("enter", "Open the call or the task"),
        "fold": Action("space", "Open or fold it in place"),
    },
    "changes": {
        "line_up": Action("up k", "Up a line"),
        "line_down": Action("down j", "Down a line"),
        "file_start": Action("home", "To the file's start"),
        "file_end": Action("end", "To the file's end"),
        "next_hunk": Action("n", "Next hunk, or next file"),
        "previous_hunk": Action("p", "Previous hunk"),
        "next_file": Action("right right_square_bracket", "Next file"),
        "previous_file": Action("left left_square_bracket", "Previous file"),
        "pick_file": Action("f", "Find a file by name"),
        "find_text": Action("slash ctrl+s", "Search this file"),
        "expand": Action("enter", "Unfold, or edit a comment"),
        "whole_file": Action("w", "Show the whole file, or not"),
        "side_by_side": Action("t", "Side by side, or unified"),
        "file_list": Action("b", "Show or hide the files"),
        "scope": Action("o", "Choose which changes"),
        "viewed": Action("v", "Mark as viewed, and go on"),
        "mark_range": Action("space", "Start or drop a range"),
        "range_up": Action("shift+up", "Extend the range up"),
        "range_down": Action("shift+down", "Extend the range down"),
        "comment": Action("c", "Comment on the line or range"),
        "next_comment": Action("full_stop", "Next comment"),
        "previous_comment": Action("comma", "Previous comment"),
        "drop_comment": Action("d delete", "Delete or dismiss a comment"),
        "send_review": Action("s", "Send the comments to the agent"),
        "ask_reviewer": Action("r", "Ask a fresh reviewer"),
        "revert": Action("x", "Revert a hunk, file or task"),
        "undo_revert": Action("u", "Undo the last revert"),
        "open_line": Action("e ctrl+g", "Open the line in your editor"),
        "copy_lines": Action("y alt+c", "Copy the line or range"),
        "commit": Action("g", "Commit"),
        "to_prompt": Action("tab", "Go to the prompt, and back"),
        "changes_help": Action("question_mark", "List these keys"),
        "close_changes": Action("q", "Close the pane"),
    },
    "board": {
        "session_up": Action("up k", "The session above"),
        "session_down": Action("down j", "The session below, and on to older ones"),
        "first_session": Action("home", "To the first session"),
        "last_session": Action("end", "To the last that is listed"),
        "open_session": Action("enter", "Open the session"),
        "peek": Action("space", "Show or hide its latest output"),
        "answer": Action("a", "Answer its question, or review its plan"),
        "steer": Action("s", "Write to it: steer it, or have it go on"),
        "stop_run": Action("x", "Stop its run"),
        "land": Action("l", "Land the work in its worktree"),
        "new_run": Action("n", "Start a run in the background"),
        "all_projects": Action("tab", "Show all projects, or this one"),
        "board_help": Action("question_mark", "List these keys"),
        "close_board": Action("q", "Go back, or quit; the runs go on"),
    },
    "replay": {
        "pause": Action("space", "Pause or play"),
        "seek_back": Action("left", "Seek back"),
        "seek_on": Action("right", "Seek forward"),
        "seek_start": Action("home", "To the start"),
        "seek_end": Action("end", "To the end"),
        "slower": Action("minus", "Play slower"),
        "faster": Action("plus equals_sign", "Play faster"),
        "leave": Action("q", "Leave the replay"),
    },
}
BY_NAME: Final = {name: action for actions in ACTIONS.values() for name, action in actions.items()}
SCOPES_WITHOUT_TYPING: Final[tuple[Scope, ...]] = ("changes", "board")
"""These keep their keys to themselves, so a letter can be one."""
_ACTIONS_WITHOUT_TYPING: Final = {
    name for scope in SCOPES_WITHOUT_TYPING for name in ACTIONS[scope]
}
DEFAULT_KEYS: Final = frozenset(
    key
    for name, action in BY_NAME.items()
    if name not in _ACTIONS_WITHOUT_TYPING
    for key in action.keys.split()
)
"""Those that could reach the prompt."""

_ACTIONS_THAT_NEED_A_KEY: Final = ("send", "quit")
_VALID_KEY: Final = re.compile(
    r"((alt|ctrl|shift|super)\+)*(\w|f\d\d?|enter|escape|tab|space|backspace|delete|insert|home|end"
    r"|pageup|pagedown|up|down|left|right|minus|plus|equals_sign|underscore|comma|full_stop|slash"
    r"|backslash|semicolon|question_mark|(left|right)_square_bracket)"
)
_KEY_LABELS: Final = {
    "escape": "Esc",
    "pageup": "PgUp",
    "pagedown": "PgDn",
    "minus": "-",
    "plus": "+",
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
    "underscore": "_",
    "equals_sign": "=",
    "comma": ",",
    "full_stop": ".",
    "slash": "/",
    "question_mark": "?",
    "left_square_bracket": "[",
    "right_square_bracket": "]",
}


class Keymap:
    """The default keys, with the person's own laid over them."""

    def __init__(self, setting: Mapping[str, Sequence[str]] | None = None) -> None:
        """`setting` is the `keys` setting. A key that it takes leaves the action that had it."""
        self.problems: list[str] = []
        """What is wrong with the setting. An action with a problem keeps its default keys."""
        chosen: dict[str, list[str]] = {}
        for name, written in (setting or {}).items():
            keys = _parse_keys(written)
            if problem := _find_problem(name, keys):
                self.problems.append(problem)
            else:
                chosen[name] = keys

        taken = {key for name in chosen.keys() - _ACTIONS_WITHOUT_TYPING for key in chosen[name]}
        self.keys: dict[str, list[str]] = {}
        self._action_names: dict[tuple[Scope, str], str] = {}
        for scope, actions in ACTIONS.items():
            lost = taken | {key for name in actions for key in chosen.get(name, ())}
            for name, action in actions.items():
                defaults = [key for key in action.keys.split() if key not in lost]
                self.keys[name] = chosen.get(name, defaults)
                for key in self.keys[name]:
                    self._action_names[scope, key] = name

    def find(self, key: str, *scopes: Scope) -> str | None:
        """Returns the name of the key's action, from the first of `scopes` that has one."""
        for scope in scopes:
            if name := self._action_names.get((scope, key)):
                return name
        return None

    def label(self, name: str, max_keys: int = 1) -> str:
        """Returns an action's keys as the screen shows them, such as `Ctrl+T`."""
        labels = [_label_key(key) for key in self.keys[name][:max_keys]]
        return ", ".join(labels) or "(no key)"

    def help_rows(self, names: Iterable[str]) -> dict[str, str]:
        """Returns what each of these actions does, by its keys. Those with none share a row."""
        lines: dict[str, list[str]] = {}
        for name in names:
            label = self.label(name, max_keys=2)
            lines.setdefault(label, []).append(f"{BY_NAME[name].purpose} ({name})")
        return {label: "\n".join(purposes) for label, purposes in lines.items()}


def _label_key(key: str) -> str:
    if len(key) == 1:
        return key  # A capital would ask for Shift.
    return "+".join(_KEY_LABELS.get(part, part.title()) for part in key.split("+"))


def _parse_keys(written: Sequence[str]) -> list[str]:
    """Returns the keys as Textual names them: in lower case, with the modifiers sorted."""
    keys = []
    for text in written:
        for word in re.findall(r"[^\s,]+", text):
            *modifiers, key = word.lower().split("+")
            keys.append("+".join([*sorted(modifiers), key]))
    return keys


def _find_problem(name: str, keys: list[str]) -> str | None:
    if name not in BY_NAME:
        hint = suggestion(name, BY_NAME, "/help lists them.")
        return f"keys: there is no action {name!r}. {hint}"
    if invalid := [key for key in keys if not _VALID_KEY.fullmatch(key)]:
        return f"keys.{name}: {invalid[0]!r} is no key. Write it like ctrl+g or f5."
    characters = [key for key in keys if len(key) == 1]
    if characters and name not in ACTIONS["replay"].keys() | _ACTIONS_WITHOUT_TYPING:
        return f"keys.{name}: {characters[0]!r} is needed for typing. Add ctrl+ or alt+."
    if name in _ACTIONS_THAT_NEED_A_KEY and not keys:
        return f"keys.{name} cannot be empty. Give it a key."
    return None
