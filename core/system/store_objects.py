"""Lists the objects in a checkpoint store, and finds those that are still needed. It only reads.

An object is needed if it is young, is in one of the store's indexes, or is below a tree that is
needed. A packed file has no age of its own, since git renews a whole pack when it meets one of its
files again. So only a tree or an index keeps it.

It blocks, and knows a store by its folder alone, because the project may be long gone.
"""

import os
import re
import subprocess
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Final

from pilothouse.core.system.checkpoint_store import (
    SEED_PACK_PREFIX,
    as_lines,
    is_damage,
    loose_path,
    split_batch,
)
from pilothouse.core.system.git import GitError, split_at_nuls

_LOOSE_FOLDER: Final = r"[0-9a-f]{2}"
_LOOSE_NAME: Final = r"[0-9a-f]{38}"
_TREE_ENTRY: Final = rb"(?s)(\d+) [^\0]*\0(.{20})"
_TREE_MODE: Final = b"40000"
_TREE_HEADER: Final = b"tree "
_START_BYTES: Final = 1024
"""Enough of a compressed object to hold its header."""
_INDEX_NAMES: Final = ("index", "index-ignored")
_LATEST_NAMES: Final = ("latest", "latest-ignored")


@dataclass(frozen=True)
class Pack:
    """One pack of objects."""

    file: Path
    sizes: dict[str, int]
    """The bytes that each of its objects takes, by id."""

    @property
    def index(self) -> Path:
        return self.file.with_suffix(".idx")

    @property
    def is_seed(self) -> bool:
        return self.file.name.startswith(SEED_PACK_PREFIX)


class StoreObjects:
    """One store's objects, and which of them are known to be needed. That set only grows."""

    def __init__(self, folder: Path, environ: Mapping[str, str], cutoff: float) -> None:
        """An object that was last used before the time `cutoff` is not young."""
        self.folder = folder
        self.objects = folder / "objects"
        self.needed: set[str] = set()
        self.old_loose: dict[str, int] = {}
        """The size of each loose object that is not young, by id."""
        self.packs: dict[Path, Pack] = {}
        self._cutoff = cutoff
        self._env = {
            "PATH": environ.get("PATH", os.defpath),
            "GIT_DIR": str(folder),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    def mark(self, also_needed: Iterable[str] = ()) -> None:
        """Adds what is needed now, and the trees `also_needed`. A second call has less to read.

        Raises `OSError` and `GitError`, after which nothing may be removed.
        """
        trees = [*also_needed, *self._read_new_packs(), *self._latest_trees()]
        self.old_loose = {}
        for object_id, status in self._loose_objects():
            if status.st_mtime < self._cutoff:
                self.old_loose[object_id] = status.st_size
            elif object_id in self.needed:
                continue
            elif self._is_loose_tree(object_id):
                trees.append(object_id)
            else:
                self.needed.add(object_id)
        self._mark_trees(trees)
        for name in _INDEX_NAMES:
            self.needed.update(self._ids_in_index(self.folder / name))

    def unneeded_bytes(self) -> int:
        groups = [self.old_loose, *(pack.sizes for pack in self.packs.values())]
        return sum(sizes[name] for sizes in groups for name in sizes.keys() - self.needed)

    def is_old(self, path: Path) -> bool:
        return path.lstat().st_mtime < self._cutoff

    def git(self, *arguments: str, stdin: bytes = b"", index: Path | None = None) -> bytes:
        env = self._env | ({"GIT_INDEX_FILE": str(index)} if index else {})
        command = ["git", *arguments]
        ended = subprocess.run(
            command, cwd=self.folder, env=env, input=stdin, capture_output=True, check=False
        )
        if ended.returncode:
            raise GitError(ended.stderr.decode(errors="replace").strip() or "git failed")
        return ended.stdout

    def _loose_objects(self) -> Iterator[tuple[str, os.stat_result]]:
        for folder in self.objects.iterdir():
            if folder.is_symlink() or not re.fullmatch(_LOOSE_FOLDER, folder.name):
                continue
            for file in os.scandir(folder):
                if re.fullmatch(_LOOSE_NAME, file.name):
                    with suppress(FileNotFoundError):
                        yield folder.name + file.name, file.stat(follow_symlinks=False)

    def _read_new_packs(self) -> list[str]:
        """Returns the trees in those that are young. Only a `git gc` by hand packs a checkpoint."""
        trees = []
        if (self.objects / "pack").is_symlink():
            return []
        for index in self.objects.glob("pack/pack-*.idx"):
            file = index.with_suffix(".pack")
            if file in self.packs or not file.exists():
                continue
            pack = Pack(file, self._sizes_in(file, index))
            self.packs[file] = pack
            if not pack.is_seed and not self.is_old(file):
                trees += self._trees_among(pack.sizes)
        return trees

    def _sizes_in(self, file: Path, index: Path) -> dict[str, int]:
        # Each line is `OFFSET ID (CHECKSUM)`.
        lines = self.git("show-index", stdin=index.read_bytes()).decode().splitlines()
        starts = sorted((int(offset), name) for offset, name, *_ in map(str.split, lines))
        starts.append((file.stat().st_size, ""))
        return {name: end - start for (start, name), (end, _) in pairwise(starts)}

    def _trees_among(self, object_ids: Iterable[str]) -> list[str]:
        form = "--batch-check=%(objecttype) %(objectname)"
        listing = self.git("cat-file", form, "--buffer", stdin=as_lines(object_ids))
        return re.findall(r"(?m)^tree (\w+)$", listing.decode())

    def _latest_trees(self) -> Iterator[str]:
        for name in _LATEST_NAMES:
            with suppress(FileNotFoundError):
                tree = (self.folder / name).read_text(errors="replace")
                if tree.isalnum():
                    yield tree

    def _ids_in_index(self, index: Path) -> list[str]:
        if not index.exists():
            return []
        try:
            listing = self.git("ls-files", "--stage", "-z", index=index)
        except GitError as error:
            if is_damage(error):
                return []  # The next checkpoint throws it away too.
            raise
        # Each field is `MODE ID STAGE\tPATH`.
        return [field.split(" ", 2)[1] for field in split_at_nuls(listing)]

    def _is_loose_tree(self, object_id: str) -> bool:
        path = loose_path(self.objects, object_id)
        with suppress(FileNotFoundError, zlib.error), path.open("rb") as file:
            start = zlib.decompressobj().decompress(file.read(_START_BYTES), len(_TREE_HEADER))
            return start == _TREE_HEADER
        return False

    def _mark_trees(self, trees: Iterable[str]) -> None:
        """Goes level by level, so that one process reads all of a level's packed trees."""
        waiting = set(trees)
        while level := waiting - self.needed:
            waiting = set()
            for tree, data in self._read_trees(level):
                entries = re.findall(_TREE_ENTRY, data)
                if entries:  # One that is missing may be written later, and must then be read.
                    self.needed.add(tree)
                for mode, raw_id in entries:
                    if mode == _TREE_MODE:
                        waiting.add(raw_id.hex())
                    else:
                        self.needed.add(raw_id.hex())

    def _read_trees(self, trees: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """A tree that is missing or damaged keeps nothing, since nothing can be had through it."""
        packed = []
        for tree in trees:
            try:
                stored = zlib.decompress(loose_path(self.objects, tree).read_bytes())
            except (FileNotFoundError, zlib.error):
                if any(tree in pack.sizes for pack in self.packs.values()):
                    packed.append(tree)
            else:
                yield tree, stored.partition(b"\0")[2]
        if packed:
            output = self.git("cat-file", "--batch", "--buffer", stdin=as_lines(packed))
            yield from zip(packed, split_batch(output), strict=True)
