"""Starts the expiry of checkpoints, about once a day for each store.

Expiry is a process of its own, which nobody waits for. So it delays no step and no exit, and it
finishes even after a run of a few seconds.
"""

import os
import re
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.system.checkpoint_store import age_in_days
from pilothouse.core.system.processes import python_variables

TIDIED_STAMP: Final = "tidied"
"""The file whose time says when a store's last expiry ended."""
REMOVED_PREFIX: Final = "removed-"
"""Starts the name of a store that is on its way out."""
_STORE_NAME: Final = rf"({REMOVED_PREFIX})?[0-9a-f]{{16}}"
_EXPIRY: Final = (sys.executable, "-P", "-m", "pilothouse.core.system.checkpoint_expiry")
_IN_BACKGROUND: Final = ("/bin/sh", "-c", '"$@" &', "pilothouse-expiry")


def store_folders(stores: Path) -> list[Path]:
    """Leaves out links, and whatever else Pilothouse did not put there."""
    try:
        named = [path for path in stores.iterdir() if re.fullmatch(_STORE_NAME, path.name)]
        return sorted(path for path in named if path.is_dir() and not path.is_symlink())
    except OSError:
        return []


def is_due(folder: Path) -> bool:
    # A store that has never been tidied counts from when it was set up.
    for path in (folder / TIDIED_STAMP, folder / "HEAD", folder):
        with suppress(OSError):
            return abs(age_in_days(path)) > 1  # A clock that was wrong may have dated it ahead.
    return False


def start_expiry_if_due(stores: Path, environ: Mapping[str, str] = os.environ) -> None:
    """Returns once the process has been started. If that fails, a later call tries again."""
    if not any(map(is_due, store_folders(stores))):
        return
    with suppress(OSError):
        subprocess.run(
            [*_IN_BACKGROUND, *_EXPIRY, stores],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=python_variables(environ),
            cwd="/",
            start_new_session=True,
            check=False,
        )
