"""The git store that holds a workspace's checkpoints.

The store is a git folder of our own, named by a hash of the workspace's root. Git runs on it with
none of the user's or the system's settings. It holds two kinds of thing:

- A checkpoint, which is a git tree. `checkpoints.py` takes those.
- A file's state, which is `MODE BLOB`, or empty if there is no file, or `UNKEPT`. States are
  written to session logs, so their form must not change.

The store has no commits and no refs, so an object is kept only while it is young, is in an index,
or is below a young tree. That is why one that is used again must be freshened. The file `used` says
when the store was last written to. `checkpoint_expiry.py` removes the rest.
"""

import asyncio
import fcntl
import hashlib
import os
import re
import stat
import tempfile
import time
import zlib
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.base.path_key import path_key
from pilothouse.core.system.crossings import Crossings
from pilothouse.core.system.git import DEFAULT_TIMEOUT, GitError, run_git, split_at_nuls
from pilothouse.core.system.user_excludes import settings_variables

KEPT_DAYS: Final = 30
USED_STAMP: Final = "used"
SEED_PACK_PREFIX: Final = "pack-seed"
"""Starts the name of a pack that was copied from a repository. Its trees are only folders."""
MAX_STORED_BYTES: Final = 64 << 20
UNKEPT: Final = "unkept"
"""The state of a path that holds a folder, a special file or a file too large to keep."""
EMPTY_TREE: Final = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
"""Git knows this tree without storing it."""

# Git's file modes.
LINK_MODE: Final = "120000"
EXECUTABLE_MODE: Final = "100755"
REGULAR_MODE: Final = "100644"
_ABSENT_MODE: Final = "000000"

_DIFF_TREE: Final = ("diff-tree", "-r", "-z", "--raw")
_MOST_COMPARISONS_KEPT: Final = 1000
_LONGEST_COMPARISON_KEPT: Final = 4 << 10
_NOT_COUNTED: Final = "0\t0\t"
_LONGEST_HEADER: Final = 32
_CHUNK_BYTES: Final = 128 << 10
_SECONDS_PER_DAY: Final = 86_400
_LOCK_POLL_INTERVAL: Final = 0.01
_GIT_CONFIG: Final = b"""\
[core]
repositoryformatversion = 0
compression = 1
fsync = none
quotepath = false
sharedRepository = 0600
excludesFile = /dev/null
[gc]
auto = 0
"""
# Bytes are kept as they are, whatever the project's attributes ask for.
_GIT_ATTRIBUTES: Final = b"* -text -filter -ident -working-tree-encoding\n"
# Git is run with no locale, so it speaks English.
_DAMAGE: Final = (
    r"corrupt|is empty|inflate|invalid object|not a git repository|index file|index uses"
    r"|index entry format|bad (config|signature|index|tree|object HEAD)"
    r"|unable to (unpack|read tree)"
    r"|packfile|pack signature|pack has bad|early EOF|wrong index|does not match index"
)
_MISSING: Final = r"bad object|unable to read|is missing|not a git repository"


class Change(NamedTuple):
    """How one file differs between two checkpoints."""

    path: str
    before: str
    """The file's state: `MODE BLOB`, or empty if there was no file."""
    after: str
    added: int
    """A count of lines, which is 0 for a binary file."""
    removed: int


class CheckpointStore:
    """Reads and writes the git objects of one workspace's checkpoints."""

    def __init__(
        self, root: Path, stores: Path, environ: Mapping[str, str], objects: Path | None = None
    ) -> None:
        """`stores` is the folder of all stores. `objects` are those of another store, to share."""
        self.root = root
        self.folder = stores / path_key(root)
        self.objects = objects or self.folder / "objects"
        self.used_stamp = self.folder / USED_STAMP
        self.crossings = Crossings(self.folder / "crossings")
        self.is_of_worktree = objects is not None
        self.user_environ = settings_variables(environ)
        self.has_shown_damage = False
        """A read has met a damaged object, so the next checkpoint should mend the store first."""
        self._held: dict[str, bytes] = {}
        self._comparisons: dict[tuple[str, str], bytes] = {}
        """What git listed for two trees, with the pair that was last asked for at the end."""
        inherited = {name: environ[name] for name in ("PATH", "HOME") if name in environ}
        self._env = inherited | {
            "GIT_DIR": str(self.folder),
            "GIT_OBJECT_DIRECTORY": str(self.objects),
            "GIT_WORK_TREE": str(root),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_LITERAL_PATHSPECS": "1",
            # Or glibc returns zlib's memory to the system after each file, and asks for it again.
            "MALLOC_TOP_PAD_": str(4 << 20),
        }

    async def git(
        self,
        *arguments: str,
        stdin: bytes = b"",
        timeout: float = DEFAULT_TIMEOUT,
        index: Path | None = None,
        new_objects: Path | None = None,
        other_objects: Path | None = None,
    ) -> bytes:
        """Runs git on the store. `index` is an index file to use in place of the store's.

        `new_objects` is a folder for the objects that the store lacks, until `take_in` moves them.
        `other_objects` are those of a repository, to read.
        """
        env = dict(self._env)
        if index:
            env["GIT_INDEX_FILE"] = str(index)
        if new_objects:
            env["GIT_OBJECT_DIRECTORY"] = str(new_objects)
        if new_objects or other_objects:
            # Unless it is quoted, a colon would split it.
            escaped = re.sub(r'(["\\])', r"\\\1", str(other_objects or self.objects))
            env["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = f'"{escaped}"'
        return await run_git(*arguments, cwd=self.root, env=env, stdin=stdin, timeout=timeout)

    @asynccontextmanager
    async def lock(self) -> AsyncIterator[None]:
        """Keeps other sessions and other calls from the store's indexes and settings."""
        make_private(self.folder)
        # Opening the stamp for writing also marks the store as used.
        with self.used_stamp.open("w") as lock_file:
            await _wait_for_lock(lock_file.fileno(), fcntl.LOCK_EX)
            # We hold our own lock, so git's was left by a crash.
            for git_lock in self.folder.glob("index*.lock"):
                git_lock.unlink(missing_ok=True)
            async with self._holding_off_expiry():
                yield

    @asynccontextmanager
    async def _holding_off_expiry(self) -> AsyncIterator[None]:
        """Worktrees share the objects but not the store's lock, so the objects have their own."""
        with ExitStack() as stack:
            with suppress(FileNotFoundError):  # A new store has nothing that could expire.
                descriptor = os.open(self.objects, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                await _wait_for_lock(descriptor, fcntl.LOCK_SH)
            try:
                yield
            finally:
                # This tells expiry to look again. The file system's own clock is too coarse.
                now = time.time_ns()
                with suppress(OSError):
                    os.utime(self.objects.with_name(USED_STAMP), ns=(now, now))

    def is_set_up(self) -> bool:
        return (self.folder / "HEAD").exists()

    def set_up(self) -> None:
        """Makes the folder one that git accepts. Whatever it already holds is kept."""
        make_private(self.folder)
        for name in ("objects", "refs", "info"):
            (self.folder / name).mkdir(exist_ok=True)
        self.write_setting("info/attributes", _GIT_ATTRIBUTES)
        self.write_setting("config", _GIT_CONFIG)
        self.write_setting("HEAD", b"ref: refs/heads/unused\n")

    def write_setting(self, name: str, data: bytes) -> bool:
        """Returns False if the file held that already."""
        file = self.folder / name
        with suppress(FileNotFoundError):
            if file.read_bytes() == data:
                return False
        file.parent.mkdir(exist_ok=True)
        # Other sessions read these without the lock, so they must never see half of one.
        unfinished = file.with_suffix(".new")
        unfinished.write_bytes(data)
        unfinished.replace(file)
        return True

    def has_tree(self, tree: str) -> bool:
        """Whether a tree that is about to be used again is sound. If so, it is freshened."""
        if tree == EMPTY_TREE:
            return True
        try:
            self._read_loose_object(tree)
        except (OSError, zlib.error):
            return False
        return self.freshen(tree)

    def require_tree(self, tree: str) -> None:
        if not self.has_tree(tree):
            raise GitError("the last checkpoint is missing or corrupt")

    async def unpack_tree(self, tree: str) -> None:
        """Gives a checkpoint's tree a file of its own, whose time says when it was last used.

        Git writes none for a tree that is in a pack, as a folder of the first checkpoint may be.
        """
        if not self._is_stored(tree):
            data = await self.git("cat-file", "tree", tree)
            stored = zlib.compress(b"tree %d\0%s" % (len(data), data), zlib.Z_BEST_SPEED)
            self._write_unsynced(loose_path(self.objects, tree), stored)

    def take_in(self, new_objects: Path) -> None:
        """Moves in the packs and loose objects that git wrote to another folder."""
        files = [file for file in new_objects.glob("*/*") if not file.name.startswith("tmp_")]
        # A pack's index goes last, because git takes a pack with one for whole.
        for file in sorted(files, key=lambda file: file.suffix == ".idx"):
            target = self.objects / file.relative_to(new_objects)
            make_private(target.parent)
            file.replace(target)

    def remove_unfinished_packs(self) -> None:
        """Frees the room that git took before it failed, as it does on a full disk."""
        if not self.is_of_worktree:
            for pack in self.objects.glob("pack/tmp_*"):
                pack.unlink(missing_ok=True)

    async def changes(self, old: str, new: str, *, counts_lines: bool = True) -> list[Change]:
        """Compares two checkpoints. Raises `GitError` if either has been cleaned away.

        Without `counts_lines`, git reads no file, and every count is 0.
        """
        if old == new:
            return []
        if counts_lines:
            listing = await self._read(*_DIFF_TREE, "--numstat", old, new)
        else:
            listing = await self._compare_trees(old, new)
        fields = split_at_nuls(listing)
        # First comes a header and a path for each file (--raw), then a field for each (--numstat).
        raw_length = len(fields) // 3 * 2 if counts_lines else len(fields)
        headers = fields[:raw_length:2]
        paths = fields[1:raw_length:2]
        line_counts = fields[raw_length:] or [_NOT_COUNTED] * len(paths)
        crossed = self.crossings.of(new)
        return [
            change
            for change in map(_parse_change, headers, paths, line_counts)
            if (change.before and change.after) or change.path not in crossed
        ]

    def store_file(self, path: Path) -> str:
        """Stores what is at `path` now, and returns its state. It needs no git."""
        mode, data = _read_mode_and_data(path)
        return mode if data is None else self.store_bytes(mode, data)

    def store_bytes(self, mode: str, data: bytes) -> str:
        blob_id = self._write_blob(data)
        self.used_stamp.touch()
        return f"{mode} {blob_id}"

    def store_copy(self, mode: str, data: bytes) -> str:
        """As `store_bytes`, for what can be had again. Like git, it does not wait for the disk."""
        blob = _as_blob(data)
        blob_id = _id_of(blob)
        if not self.freshen(blob_id):
            self._write_unsynced(
                loose_path(self.objects, blob_id), zlib.compress(blob, zlib.Z_BEST_SPEED)
            )
        return f"{mode} {blob_id}"

    def hold_copy(self, mode: str, data: bytes) -> str:
        """As `store_copy`, but puts the writing off until `store_held`, or a read of all of it."""
        state = f"{mode} {_id_of(_as_blob(data))}"
        self._held[_blob_id(state)] = data
        return state

    def store_held(self) -> None:
        for blob_id in list(self._held):
            self._store_if_held(blob_id)

    def state_of(self, path: Path) -> str:
        """Returns the state of what is at `path` now, and stores nothing."""
        mode, data = _read_mode_and_data(path)
        return mode if data is None else f"{mode} {_id_of(_as_blob(data))}"

    def read_stored(self, state: str) -> bytes:
        """Returns the bytes of a state that `store_file` gave. Raises `OSError`."""
        return self._read_loose_object(_blob_id(state)) if state else b""

    def read_start(self, state: str, length: int) -> tuple[bytes, int]:
        """Returns up to `length` bytes of a loose state, and its whole size.

        Raises `OSError` and `zlib.error`.
        """
        if not state:
            return b"", 0
        if (held := self._held.get(_blob_id(state))) is not None:
            return held[:length], len(held)
        wanted = _LONGEST_HEADER + length
        inflater = zlib.decompressobj()
        stored = bytearray()
        with loose_path(self.objects, _blob_id(state)).open("rb") as file:
            while len(stored) < wanted and not inflater.eof:
                chunk = file.read(_CHUNK_BYTES)
                if not chunk:
                    raise zlib.error("the object is cut short")
                stored += inflater.decompress(chunk, wanted - len(stored))
        header, _, data = bytes(stored).partition(b"\0")
        size = header.removeprefix(b"blob ")
        if not size.isdigit():
            raise zlib.error("the object is no blob")
        return data[:length], int(size)

    def freshen(self, object_id: str) -> bool:
        """Keeps an object, and all that it refers to, from being cleaned away as old.

        Returns False if the store has no loose object with that id.
        """
        try:
            os.utime(loose_path(self.objects, object_id))
        except OSError:
            return False
        return True

    async def contents(self, states: Iterable[str]) -> dict[str, bytes]:
        """Returns the bytes of each file state. Raises `GitError` if one has been cleaned away."""
        contents = {"": b""}
        packed = []
        for state in set(states) - {""}:
            try:
                contents[state] = self._read_loose_object(_blob_id(state))
            except OSError:
                packed.append(state)
            except zlib.error:
                self.has_shown_damage = True
                packed.append(state)
        if packed:
            blobs = await self._read_packed_blobs([_blob_id(state) for state in packed])
            contents.update(zip(packed, blobs, strict=True))
        return contents

    async def _compare_trees(self, old: str, new: str) -> bytes:
        """Remembers short answers, since authors, lint and the verdict each ask about one span.

        Trees never change, so an answer holds for as long as both are in the store.
        """
        listing = self._comparisons.pop((old, new), None)
        if listing is None or not all(self._is_stored(tree) for tree in (old, new)):
            listing = await self._read(*_DIFF_TREE, old, new)
        if len(listing) <= _LONGEST_COMPARISON_KEPT:
            self._comparisons[old, new] = listing
        if len(self._comparisons) > _MOST_COMPARISONS_KEPT:
            del self._comparisons[next(iter(self._comparisons))]
        return listing

    def _is_stored(self, tree: str) -> bool:
        return tree == EMPTY_TREE or loose_path(self.objects, tree).exists()

    async def _read(self, *arguments: str, stdin: bytes = b"") -> bytes:
        try:
            return await self.git(*arguments, stdin=stdin)
        except GitError as error:
            self.has_shown_damage |= is_damage(error)
            raise

    def _write_blob(self, data: bytes) -> str:
        """Writes a loose object in git's format, and returns its id."""
        blob = _as_blob(data)
        blob_id = _id_of(blob)
        if not self.freshen(blob_id):
            path = loose_path(self.objects, blob_id)
            make_private(path.parent)
            replace_file(path, zlib.compress(blob, zlib.Z_BEST_SPEED), new_mode=0o400)
        return blob_id

    def _write_unsynced(self, path: Path, data: bytes) -> None:
        if not path.parent.exists():
            make_private(path.parent)
        # With this prefix, expiry removes one that a crash leaves behind.
        descriptor, unfinished = tempfile.mkstemp(prefix="tmp_obj_", dir=path.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
            Path(unfinished).replace(path)
        except OSError:
            Path(unfinished).unlink(missing_ok=True)
            raise

    def _store_if_held(self, blob_id: str) -> None:
        if (data := self._held.get(blob_id)) is not None:
            self.store_copy(REGULAR_MODE, data)
            self._held.pop(blob_id, None)  # Only now, since another thread may be reading it.

    def _read_loose_object(self, object_id: str) -> bytes:
        self._store_if_held(object_id)
        stored = zlib.decompress(loose_path(self.objects, object_id).read_bytes())
        _header, _, data = stored.partition(b"\0")
        return data

    async def _read_packed_blobs(self, blob_ids: list[str]) -> list[bytes]:
        return split_batch(await self._read("cat-file", "--batch", stdin=as_lines(blob_ids)))


def as_lines(object_ids: Iterable[str]) -> bytes:
    return "\n".join([*object_ids, ""]).encode()


def split_batch(output: bytes) -> list[bytes]:
    """Returns what `git cat-file --batch` found. Raises `GitError` if an object is missing."""
    # Each answer is `ID TYPE SIZE\nCONTENTS\n`, or `ID missing\n`.
    contents = []
    position = 0
    while position < len(output):
        start = output.index(b"\n", position) + 1
        size = output[position:start].split()[-1]
        if not size.isdigit():
            raise GitError("a stored file is missing")
        end = start + int(size)
        contents.append(output[start:end])
        position = end + 1
    return contents


def loose_path(objects: Path, object_id: str) -> Path:
    return objects / object_id[:2] / object_id[2:]


def is_missing(error: GitError) -> bool:
    """Whether git failed on an object that is not there, as one that has expired is not."""
    return bool(re.search(_MISSING, str(error))) and "corrupt" not in str(error)


def is_damage(error: GitError) -> bool:
    """Whether git failed on something wrong in the store, which a new start would cure."""
    message = str(error)
    is_failed_write = re.search(
        r"(?i)no space|diskspace|quota|unable to write|write error", message
    )
    return not is_failed_write and bool(re.search(_DAMAGE, message))


async def _wait_for_lock(descriptor: int, kind: int) -> None:
    # Another process may hold the lock, so there is no event to wait for.
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
            return
        await asyncio.sleep(_LOCK_POLL_INTERVAL)


def _read_mode_and_data(path: Path) -> tuple[str, bytes | None]:
    """Where there is no file to keep, it returns the path's whole state, and None."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return "", None
    if stat.S_ISLNK(status.st_mode):
        return LINK_MODE, os.readlink(os.fsencode(path))  # noqa: PTH115  A Path would normalise it.
    if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_STORED_BYTES:
        return UNKEPT, None
    return EXECUTABLE_MODE if status.st_mode & stat.S_IXUSR else REGULAR_MODE, path.read_bytes()


def _as_blob(data: bytes) -> bytes:
    return b"blob %d\0%s" % (len(data), data)


def _id_of(blob: bytes) -> str:
    return hashlib.sha1(blob, usedforsecurity=False).hexdigest()


def _parse_change(header: str, path: str, line_counts: str) -> Change:
    """Reads what `git diff-tree` prints for one file with `--raw`, and with `--numstat`."""
    old_mode, new_mode, old_blob_id, new_blob_id, _status = header.removeprefix(":").split()
    added, removed, _path = line_counts.split("\t", 2)
    is_binary = added == "-"
    return Change(
        path=path,
        before=_file_state(old_mode, old_blob_id),
        after=_file_state(new_mode, new_blob_id),
        added=0 if is_binary else int(added),
        removed=0 if is_binary else int(removed),
    )


def _file_state(mode: str, blob_id: str) -> str:
    return "" if mode == _ABSENT_MODE else f"{mode} {blob_id}"


def _blob_id(state: str) -> str:
    _mode, _, blob_id = state.partition(" ")
    return blob_id


def age_in_days(path: Path) -> float:
    return (time.time() - path.stat().st_mtime) / _SECONDS_PER_DAY
