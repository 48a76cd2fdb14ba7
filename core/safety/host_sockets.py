"""Finds the Unix sockets on which other programs listen.

A read-only mount does not stop a connection, and a daemon such as Docker's would act for a
sandboxed command. So each of these must be hidden from it.
"""

import os
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import Final

_SHARED_WITH_CONTAINERS: Final = (
    "/run/docker.sock",
    "/run/podman/podman.sock",
    "/run/dbus/system_bus_socket",
)
"""In a container these belong to another network namespace, so the kernel does not list them."""
_COLUMNS_BEFORE_PATH: Final = 7


def host_sockets(hidden_folders: Iterable[Path], shown_again: Iterable[Path] = ()) -> list[str]:
    """Returns the real path of each socket that hiding whole folders leaves in sight.

    `shown_again` are the parts of those folders that are not hidden after all.
    """
    # The sandbox has a /dev of its own.
    hidden = ("/dev/", *(f"{folder}/" for folder in hidden_folders))
    shown = tuple(f"{folder}/" for folder in shown_again)
    names = {*_SHARED_WITH_CONTAINERS, *_bound_names()}
    paths = {os.path.realpath(name) for name in names if _is_socket(name)}
    return sorted(path for path in paths if path.startswith(shown) or not path.startswith(hidden))


def _bound_names() -> set[str]:
    """Returns the path of each socket that the kernel lists, as its program spelt it."""
    try:
        table = os.fsdecode(Path("/proc/net/unix").read_bytes())
    except OSError:
        return set()
    rows = [row for row in table.split("\n") if row.strip()]
    last_columns = (row.split(maxsplit=_COLUMNS_BEFORE_PATH)[-1] for row in rows)
    return {name for name in last_columns if name.startswith("/")}


def _is_socket(name: str) -> bool:
    try:
        # There can be thousands, and making a Path of each costs more than the call.
        return stat.S_ISSOCK(os.stat(name).st_mode)  # noqa: PTH116
    except OSError:
        return False
