"""The checks that earlier landings passed, for as long as their work is uncommitted in the origin.

In a project with no check of its own, only these show that the next landing breaks an earlier one.
They are in `landed-checks.json`, beside the origin's lock, and are used only while that is held.
The file is a hint, so one that is damaged or cannot be written stops no landing.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Final

from pydantic import ValidationError

from pilothouse.core.base.atomic import replace_file
from pilothouse.core.engine.landing.site import Site
from pilothouse.core.protocol.base import Frozen
from pilothouse.core.system.git_status import read_status

VERSION: Final = 1
_FILE_NAME: Final = "landed-checks.json"


class LandedChecks(Frozen):
    """What one landing passed, apart from the project's own check."""

    session: str
    base: str
    """The base that it gave its session, by which an undo finds it."""
    folder: str
    """Where the commands run, from the root."""
    commands: tuple[str, ...]
    files: tuple[str, ...]


class _Stored(Frozen):
    """What the file holds."""

    version: int = VERSION
    landings: tuple[LandedChecks, ...] = ()


async def uncommitted_landings(site: Site) -> list[LandedChecks]:
    """Returns those with a file that is still uncommitted, oldest first."""
    landings = _read(site).landings
    status = await read_status(site.record.origin, site.env) if landings else None
    if status is None:
        return list(landings)
    # Git names a new folder, and not the files in it.
    uncommitted = {PurePosixPath(file.path) for file in status.files}

    def is_uncommitted(file: str) -> bool:
        path = PurePosixPath(file)
        return not uncommitted.isdisjoint((path, *path.parents))

    return [landing for landing in landings if any(map(is_uncommitted, landing.files))]


def save_landed_checks(site: Site, landings: Sequence[LandedChecks]) -> None:
    if _read(site).version != VERSION:
        return
    stored = _Stored(landings=tuple(landing for landing in landings if landing.commands))
    with suppress(OSError):
        replace_file(_path(site), stored.model_dump_json().encode(), new_mode=0o600)


def forget_landed_checks(site: Site, base: str) -> None:
    save_landed_checks(site, [one for one in _read(site).landings if one.base != base])


def _read(site: Site) -> _Stored:
    with suppress(OSError, ValidationError):
        return _Stored.model_validate_json(_path(site).read_bytes())
    return _Stored()


def _path(site: Site) -> Path:
    return site.store_of(site.record.origin).folder / _FILE_NAME
