"""The git store that holds a workspace's checkpoints, and its upkeep."""

import asyncio
import hashlib
import os
import shutil
import stat
import time
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.base.text import clean
from pilothouse.core.system.git import GitError, run_git

KEPT_DAYS: Final = 30
LARGEST_KEPT: Final = 64 << 20
UNKEPT: Final = "unkept"
"""The state of a path that holds a folder, a special file or a file too large to keep."""
LINK: Final = "120000"
EXECUTABLE: Final = "100755"
_DAY: Final = 86_400


@dataclass(frozen=True)
class Change:
    path: str
    before: str
    """`MODE BLOB`, or empty if there was no file."""
    after: str
    added: int
    removed: int


class CheckpointStore:
    def __init__(
        self, root: Path, stores: Path, environ: Mapping[str, str], objects: Path | None = None
    ) -> None:
        """`objects` are those of another store, to share."""
        self.root = root
        self.folder = stores / hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
        self.objects = objects or self.folder / "objects"
        self._env = {name: environ[name] for name in ("PATH", "HOME") if name in environ} | {
            "GIT_DIR": str(self.folder),
            "GIT_OBJECT_DIRECTORY": str(self.objects),
            "GIT_WORK_TREE": str(root),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_LITERAL_PATHSPECS": "1",
        }

    async def git(
        self, *arguments: str, given: bytes = b"", timeout: float = 600, index: Path | None = None
    ) -> bytes:
        env = self._env | ({"GIT_INDEX_FILE": str(index)} if index else {})
        return await run_git(*arguments, cwd=self.root, env=env, given=given, timeout=timeout)

    async def changes(self, old: str, new: str) -> list[Change]:
        """Raises `GitError` if either checkpoint has been cleaned away."""
        if old == new:
            return []
        listed = await self.git("diff-tree", "-r", "-z", "--raw", "--numstat", old, new)
        fields = os.fsdecode(listed).split("\0")[:-1]
        count, changes = len(fields) // 3, []
        for index in range(count):
            old_mode, new_mode, old_blob, new_blob, _ = fields[2 * index][1:].split()
            added, removed, path = fields[2 * count + index].split("\t", 2)
            before = f"{old_mode} {old_blob}" if int(old_mode) else ""
            after = f"{new_mode} {new_blob}" if int(new_mode) else ""
            lines = (0, 0) if added == "-" else (int(added), int(removed))
            changes.append(Change(path, before, after, *lines))
        return changes

    async def diff(self, old: str, new: str) -> str:
        return clean((await self.git("diff-tree", "-r", "-p", old, new)).decode(errors="replace"))

    def keep(self, path: Path) -> str:
        """Stores what is at `path` now, and returns its state. It needs no git."""
        try:
            status = path.lstat()
        except (FileNotFoundError, NotADirectoryError):
            return ""
        if stat.S_ISLNK(status.st_mode):
            mode, data = LINK, os.readlink(os.fsencode(path))  # noqa: PTH115
        elif stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_KEPT:
            mode, data = EXECUTABLE if status.st_mode & 0o100 else "100644", path.read_bytes()
        else:
            return UNKEPT
        whole = b"blob %d\0%s" % (len(data), data)
        if not self.freshen(blob := hashlib.sha1(whole, usedforsecurity=False).hexdigest()):
            make_private(self._loose(blob).parent)
            replace_file(self._loose(blob), zlib.compress(whole, 1), new_mode=0o400)
        (self.folder / "used").touch()
        return f"{mode} {blob}"

    def freshen(self, name: str) -> bool:
        """Keeps an object, and all that it refers to, from being cleaned away as old."""
        try:
            os.utime(self._loose(name))
        except OSError:
            return False
        return True

    async def contents(self, states: Iterable[str]) -> dict[str, bytes]:
        """Raises `GitError` if one has been cleaned away."""
        found, packed = {"": b""}, []
        for state in set(states) - {""}:
            try:
                stored = zlib.decompress(self._loose(state.partition(" ")[2]).read_bytes())
                found[state] = stored.partition(b"\0")[2]
            except (OSError, zlib.error):
                packed.append(state)
        wanted = "".join(f"{state.partition(' ')[2]}\n" for state in packed).encode()
        output, at = await self.git("cat-file", "--batch", given=wanted) if packed else b"", 0
        for state in packed:
            start = output.index(b"\n", at) + 1
            if not (size := output[at:start].split()[-1]).isdigit():
                raise GitError("a stored file is missing")
            found[state], at = output[start : start + int(size)], start + int(size) + 1
        return found

    async def tidy(self) -> None:
        """Once a day, drops what no checkpoint of the last `KEPT_DAYS` needs."""
        stamp = self.folder / "tidied"
        with suppress(OSError, GitError):
            if (first := not stamp.exists()) or _age(stamp) > _DAY:
                stamp.touch()
                for used in self.folder.parent.glob("*/used"):
                    if _age(used) > KEPT_DAYS * _DAY:
                        await asyncio.to_thread(shutil.rmtree, used.parent, ignore_errors=True)
                if not first:
                    await self.git("prune", f"--expire={KEPT_DAYS}.days.ago")

    def _loose(self, name: str) -> Path:
        return self.objects / name[:2] / name[2:]


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime
