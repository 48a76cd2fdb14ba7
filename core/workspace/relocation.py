"""Points what names the real tree at a copy of it: commands, variables, scripts and links."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Final

_HOME_SPELLINGS: Final = ("~", "$HOME", "${HOME}", '"$HOME"', "$(HOME)")
_ABSOLUTE_PATH: Final = r"""/[^\s'"`:;|&<>()=,$\0]+"""
_PER_PROCESS: Final = ("/dev/", "/proc/")
"""Links in these lead somewhere else for each process."""
# A path starts where no other path or variable ends, or after `-I`, `file://` or `${NAME:-`.
_PATH_START: Final = rb"(?:(?<![\w\x80-\xff./~*)}-])|(?<=\s-[A-Za-z])|(?<=file://)|(?<=:-))"
_NAME_END: Final = rb"(?![\w\x80-\xff.+@-])"


def is_plain(path: Path | str) -> bool:
    """Whether a path needs no quoting, in a shell, a Makefile, a `#!` line or a string."""
    return re.fullmatch(r"[\w./+@-]+", str(path)) is not None


class Relocation:
    """The move of a tree from `root` to `copy`, whose path is plain."""

    def __init__(self, root: Path, copy: Path, home: Path) -> None:
        self.root = root
        self.copy = copy
        self.home = home
        spellings = [str(root)]
        if home in root.parents:
            spellings += [f"{start}/{root.relative_to(home)}" for start in _HOME_SPELLINGS]
        spellings += [re.sub(r"([ '()&])", r"\\\1", spelling) for spelling in spellings]
        self._moves = {os.fsencode(spelling): bytes(copy) for spelling in spellings}

    def of_file(self, data: bytes) -> bytes:
        """Returns a file's content for the copy. A binary file would break if it grew."""
        return data if b"\0" in data else _replace_paths(data, self._moves)

    def of_text(self, text: str) -> str:
        """Returns a command or a variable for the copy, even if it gets to the tree by a link."""
        moves = self._moves | dict(self._moves_by_links(re.findall(_ABSOLUTE_PATH, text)))
        return os.fsdecode(_replace_paths(os.fsencode(text), moves))

    def of_variables(self, env: Mapping[str, str]) -> dict[str, str]:
        return {name: self.of_text(value) for name, value in env.items()}

    def of_link(self, target: str, link: Path, top: Path) -> str:
        """Returns the target for the copy of `link`, which is copied with all of `top`."""
        from_top = os.path.normpath(link.parent.relative_to(top) / target)
        if from_top.partition("/")[0] not in ("", ".."):
            return target
        for resolve in (os.path.normpath, os.path.realpath):
            path = Path(resolve(link.parent / target))
            if path.is_relative_to(self.root):
                return str(self.copy / path.relative_to(self.root))
        return str(link.parent / target) if target.startswith("/") else str(path)

    def undo(self, data: bytes) -> bytes:
        """Returns what a command wrote in the copy as if it had run in the real tree."""
        return data.replace(bytes(self.copy), bytes(self.root))

    @contextmanager
    def undoing(self, sink: Callable[[bytes], object]) -> Iterator[Callable[[bytes], None]]:
        """Gives a sink that does `undo`, even for a path that is cut between two chunks."""
        held = b""

        def feed(chunk: bytes) -> None:
            nonlocal held
            data = held + chunk
            held = _unfinished_end(data, bytes(self.copy))
            if ready := data.removesuffix(held):
                sink(self.undo(ready))

        try:
            yield feed
        finally:
            if held:
                sink(held)

    def _moves_by_links(self, names: Iterable[str]) -> Iterator[tuple[bytes, bytes]]:
        for name in names:
            if name.startswith(_PER_PROCESS):
                continue
            for start in (*reversed(Path(name).parents), Path(name)):
                real = Path(os.path.realpath(start))
                if real.is_relative_to(self.root):
                    yield bytes(start), bytes(self.copy / real.relative_to(self.root))
                    break


def _replace_paths(data: bytes, moves: Mapping[bytes, bytes]) -> bytes:
    found = [old for old in moves if old in data]
    if not found:
        return data
    choices = b"|".join(map(re.escape, sorted(found, key=len, reverse=True)))
    pattern = b"%s(?:%s)%s" % (_PATH_START, choices, _NAME_END)
    return re.sub(pattern, lambda match: moves[match[0]], data)


def _unfinished_end(data: bytes, path: bytes) -> bytes:
    """Returns the longest end of `data` that more data could complete to `path`."""
    rest = data.rpartition(path)[2]
    starts = (path[:length] for length in range(len(path) - 1, 0, -1))
    return next(filter(rest.endswith, starts), b"")
