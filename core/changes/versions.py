"""The two versions of a changed file, and reading them without holding up the engine."""

import asyncio
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Final, NamedTuple

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.quoted_paths import unquoted_path
from pilothouse.core.protocol.changes import ChangeAuthor, ChangedFile
from pilothouse.core.system.checkpoint_store import UNKEPT, CheckpointStore

MOST_BYTES_SHOWN: Final = 16 << 20
"""Of one version. Two of these fit in a line on the socket, however much JSON escapes them."""
LONG_FILE_BYTES: Final = 128 << 10
"""A first look at the changes compares no more than the start of a version that is longer."""
_STORED_VERSION: Final = r"(100644|100755|120000) [0-9a-f]{40}"


@dataclass(frozen=True)
class Difference:
    """One path whose two versions differ. Both are in the checkpoint store."""

    path: str
    before: str
    after: str
    author: ChangeAuthor = "other"


@dataclass(frozen=True)
class Differences:
    """What a search for the differences in a scope has found."""

    found: list[Difference]
    pending: int = 0
    """How many paths came after those that were asked for, and were not compared."""
    unknown: str = ""
    """Why some may be missing, if so."""


class VersionStart(NamedTuple):
    """The first bytes of a version, which may be all of them, and its whole size."""

    data: bytes
    size: int

    @property
    def is_whole(self) -> bool:
        return len(self.data) == self.size


async def read_starts(
    store: CheckpointStore, versions: Iterable[str], length: int
) -> dict[str, VersionStart]:
    """As `read_versions`, but unpacks no more than `length` bytes of each where it can."""
    wanted = set(versions) - {UNKEPT}

    def read_loose() -> dict[str, VersionStart]:
        starts = {}
        for version in wanted:
            with suppress(OSError, zlib.error):
                starts[version] = VersionStart(*store.read_start(version, length))
        return starts

    starts = await asyncio.to_thread(read_loose)
    for version, data in (await store.contents(wanted - starts.keys())).items():
        starts[version] = VersionStart(data[:length], len(data))
    return starts


async def read_versions(store: CheckpointStore, versions: Iterable[str]) -> dict[str, bytes]:
    """Returns the bytes of each version that was kept. Raises `GitError` if one is gone."""
    wanted = set(versions) - {UNKEPT}

    def read_loose() -> dict[str, bytes]:
        contents = {}
        for version in wanted:
            with suppress(OSError, zlib.error):
                contents[version] = store.read_stored(version)
        return contents

    loose = await asyncio.to_thread(read_loose)
    return loose | await store.contents(wanted - loose.keys())


def require_listed(file: ChangedFile) -> None:
    """Refuses a file that a client has made up, since its versions become paths in the store."""
    versions = {file.old_version, file.new_version} - {"", UNKEPT}
    are_sound = all(re.fullmatch(_STORED_VERSION, version) for version in versions)
    if not are_sound or file.old_version == file.new_version == "" or "\0" in path_of(file):
        raise UserError("That is no changed file. List the changes, and send one as it came.")


def path_of(file: ChangedFile) -> str:
    """Returns the path as the disk has it."""
    return unquoted_path(file.path, file.quoted_path)


def old_path_of(file: ChangedFile) -> str:
    """Returns where the old version was, as the disk has it."""
    return unquoted_path(file.old_path, file.quoted_old_path) or path_of(file)
