"""Decides which instructions the model is sent, and when.

- Files that always apply, from the user's home down to the working folder, are in the system
  prompt, which does not change while the session runs.
- A file in another folder, or a rule for some paths, waits until the agent touches a file that it
  governs. It then comes as a note at the end of the history, so the cached prefix holds.
- The history is the only record of what was sent. So a note comes once, comes again after a
  compaction or a rewind has dropped it, and comes to each sub-agent by itself.
- A change waits for the notes that govern it, or they would be too late for a new file. It waits
  only once in a row for the same note, in case the window cannot keep that.
- A text is sent once. Of a near copy, kept for another agent, only its own passages are sent.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Final, NamedTuple
from weakref import WeakKeyDictionary

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.paths import expand_home
from pilothouse.core.extensions.copies import difference
from pilothouse.core.extensions.discovery import Discovery, folders_down_to
from pilothouse.core.extensions.instruction_files import (
    KIND,
    InstructionFile,
    files_in,
    pass_over,
    read_permitted,
    standing_files,
)
from pilothouse.core.messages.types import User
from pilothouse.core.prompts.loader import note, prompt
from pilothouse.core.session.journal import Journal
from pilothouse.core.workspace.guard import Guard

MOST_CHARACTERS: Final = 200_000
DEEPEST_IMPORT: Final = 5
_CODE_OR_COMMENT: Final = re.compile(
    r"^ *(```|~~~).*?(^ *\1|\Z)|`[^`\n]*`|<!--.*?(-->|\Z)", re.MULTILINE | re.DOTALL
)
_IMPORT: Final = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s@]){1,500})")

PathByText = dict[str, Path]

# The same pairs are compared at each touch of a file.
_difference = lru_cache(maxsize=256)(difference)


class _Excerpt(NamedTuple):
    """A file, and as much of it as the model needs."""

    file: InstructionFile
    text: str


class _Standing(NamedTuple):
    """What was read for the working folder."""

    in_prompt: list[_Excerpt]
    waiting: list[InstructionFile]


class Instructions:
    """A session's instruction files."""

    def __init__(self, discovery: Discovery) -> None:
        self._discovery = discovery
        self._waited_for: WeakKeyDictionary[Journal, set[Path]] = WeakKeyDictionary()

    @cached_property
    def _standing(self) -> _Standing:
        return self._read()

    @property
    def files(self) -> PathByText:
        """The files that every request starts with. The most specific comes last."""
        return _by_text(self._standing.in_prompt)

    def find(self) -> PathByText:
        """Reads what `files` would be now. Until the first request, they can still be edited."""
        return _by_text(self._read().in_prompt)

    @property
    def text(self) -> str:
        """Their part of the system prompt."""
        return prompt("instructions", files=_quoted(self.files)) if self.files else ""

    def within(self, characters: int) -> tuple[str, list[Path]]:
        """Returns a `text` with only the files that fit whole, and those that it only names."""
        kept = dict(self.files)
        left_out = []
        for text, path in reversed(self.files.items()):  # The most specific has the first claim.
            if len(text) <= characters:
                characters -= len(text)
            else:
                del kept[text]
                left_out.append(path)
        sections = [prompt("instructions", files=_quoted(kept))] if kept else []
        if left_out:
            sections.append(prompt("instructions_left_out", paths=", ".join(map(str, left_out))))
        return "\n\n".join(sections), left_out

    def reach(self, guard: Guard, paths: Iterable[Path], room: int) -> set[Path]:
        """Tells the guard's agent of the files that govern `paths`, if its context lacks them.

        Returns those that it has yet to read. What exceeds `room` characters is only named.
        """
        discovery = replace(self._discovery, guard=guard)
        unread = set()
        for path in paths:
            unread |= self._send(discovery, self._governing(discovery, path), room)
        return unread

    def must_wait(self, guard: Guard, paths: Iterable[Path], room: int) -> bool:
        """Does what `reach` does, and says whether a change to `paths` must wait for the notes."""
        unread = self.reach(guard, paths, room)
        waited_for = self._waited_for.setdefault(guard.journal, set())
        if unread <= waited_for:
            waited_for.clear()
            return False
        waited_for |= unread
        return True

    def send_named(self, guard: Guard, name: str, room: int) -> bool:
        """Sends the rule that `@name` stands for. Returns whether there is one."""
        waiting = self._standing.waiting
        named = [file for file in waiting if name.lower() in (file.name, file.path.name.lower())]
        rules = [replace(file, when="manual", patterns=()) for file in named]
        self._send(replace(self._discovery, guard=guard), rules, room)
        return bool(rules)

    def _read(self) -> _Standing:
        selection = _Selection(self._discovery, [])
        waiting = []
        for file in standing_files(self._discovery):
            if file.when == "always":
                selection.add(file)
            else:
                waiting.append(file)
                pass_over(self._discovery, file.path, "waiting", _what_it_waits_for(file))
        return _Standing(selection.excerpts, waiting)

    def _governing(self, discovery: Discovery, path: Path) -> list[InstructionFile]:
        tree = discovery.guard.files
        if not path.is_relative_to(tree.root):
            return []
        is_folder = os.path.isdir(path)  # noqa: PTH112
        in_prompt = folders_down_to(tree.cwd, tree.root)
        files = [file for file in self._standing.waiting if file.when == "paths"]
        for folder in folders_down_to(path if is_folder else path.parent, tree.root):
            if folder not in in_prompt:
                files += files_in(discovery, folder)
                discovery.note_skills_out_of_reach(folder)
        relative = path.relative_to(tree.root)
        governing = []
        for file in files:
            if file.when == "always" or (not is_folder and file.is_for(relative)):
                governing.append(file)
            elif file.when == "described":
                offer = prompt("instructions_offered", description=file.description)
                governing.append(replace(file, text=offer))
        return governing

    def _send(self, discovery: Discovery, files: Sequence[InstructionFile], room: int) -> set[Path]:
        if not files:
            return set()
        journal = discovery.guard.journal
        messages = journal.state.history.messages
        delivered = [message.text for message in messages if isinstance(message, User)]

        def is_among(texts: Iterable[str], excerpt: _Excerpt) -> bool:
            file = excerpt.file
            forms = [_note(file, text) for text in (excerpt.text, file.text, only_named)]
            return any(form in text for text in texts for form in forms)

        only_named = prompt("instructions_too_long")
        selection = _Selection(discovery, self._standing.in_prompt)
        # Of two copies, the one that the model has already must count as the original.
        for file in sorted(files, key=lambda one: not is_among(delivered, _Excerpt(one, one.text))):
            selection.add(file)
        unread = [one for one in selection.excerpts if not is_among(delivered, one)]
        for excerpt in unread:
            if not is_among(journal.state.pending_notes.values(), excerpt):
                text = excerpt.text if len(excerpt.text) <= room else only_named
                room -= len(text)
                journal.queue_note(_note(excerpt.file, text))
        return {excerpt.file.path for excerpt in unread}


class _Selection:
    """Collects files with what they import, less all that the model would be told twice."""

    def __init__(self, discovery: Discovery, known: Sequence[_Excerpt]) -> None:
        self._discovery = discovery
        self._known = known
        self.excerpts: list[_Excerpt] = []

    def add(self, file: InstructionFile, depth: int = 0) -> None:
        earlier = [*self._known, *self.excerpts]
        if any(one.file.path == file.path for one in earlier):
            return
        original, text = _without_repeats(file, [one.file for one in earlier])
        if problem := _problem(file.path, sum(len(one.text) for one in earlier) + len(text), depth):
            pass_over(self._discovery, file.path, "broken", problem)
            return
        if text:
            self.excerpts.append(_Excerpt(file, text))
            self._discovery.guard.journal.inventory.used(KIND, file.path.name, file.path, file.text)
        elif original:
            reason = f"It says the same as {original.path}, which is sent."
            pass_over(self._discovery, file.path, "shadowed", reason)
            if original.text == file.text:
                return
        for path in _imports(file, self._discovery):
            self._import(replace(file, path=path), file, depth + 1)

    def _import(self, file: InstructionFile, importer: InstructionFile, depth: int) -> None:
        path = file.path
        if not os.path.isfile(path):  # noqa: PTH113
            if path.suffix == ".md" and ".local" not in path.name and not os.path.lexists(path):
                self._discovery.warn(f"{importer.path} imports {path}, which does not exist.")
            return
        try:
            text = read_permitted(self._discovery, file)
        except UserError as error:
            pass_over(self._discovery, path, "broken", str(error))
            return
        if text:
            self.add(replace(file, text=text), depth)


def _without_repeats(
    file: InstructionFile, earlier: Sequence[InstructionFile]
) -> tuple[InstructionFile | None, str]:
    """Returns the file that this one copies, if any, and what is left to send."""
    for other in earlier:
        if other.text == file.text:
            return other, ""
    for other in earlier:
        if other.folder == file.folder and other.place != file.place:
            own = _difference(file.text, other.text)
            if own == "":
                return other, ""
            if own:
                rest = prompt("instructions_copy", original=other.path, passages=own)
                return other, min(rest, file.text, key=len)
    return None, file.text


def _problem(path: Path, characters: int, depth: int) -> str:
    if characters > MOST_CHARACTERS:
        return f"{path} takes them over {MOST_CHARACTERS:,} characters. Shorten it."
    if depth > DEEPEST_IMPORT:
        return f"{path} is over {DEEPEST_IMPORT} imports deep. Import it sooner."
    return ""


def _what_it_waits_for(file: InstructionFile) -> str:
    if file.when == "paths":
        return f"It is sent once a file matches {', '.join(file.patterns)}."
    if file.when == "described":
        return f"It is sent when the model asks for it, or you write @{file.name}."
    return f"It has no paths and no description, so it is sent when you write @{file.name}."


def _imports(file: InstructionFile, discovery: Discovery) -> Iterator[Path]:
    """Yields what each `@word` would name. One such as a package's scope names no file."""
    prose = _CODE_OR_COMMENT.sub("", file.text)
    for word in dict.fromkeys(_IMPORT.findall(prose)):
        name = word.replace("\\ ", " ").rstrip(".,;:!?)*")
        path = file.path.resolve().parent / expand_home(name, discovery.user_home)
        if file.folder and file.place.startswith(".cursor") and not os.path.lexists(path):
            path = discovery.guard.files.root / file.folder / name  # Cursor starts there.
        yield Path(os.path.normpath(path))


def _note(file: InstructionFile, text: str) -> str:
    files = _quoted({text: file.path})
    if file.when == "paths":
        return note("rule_for_paths", patterns=", ".join(file.patterns), files=files)
    return note("rule_named" if file.when == "manual" else "instructions", files=files)


def _by_text(excerpts: Iterable[_Excerpt]) -> PathByText:
    return {excerpt.text: excerpt.file.path for excerpt in excerpts}


def _quoted(files: PathByText) -> str:
    return "\n\n".join(f'<file path="{path}">\n{text}\n</file>' for text, path in files.items())
