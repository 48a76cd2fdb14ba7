"""Brings into a view the build output that the user's set-up keeps outside the tree.

Shared, such a folder would be left with the output of the view's files. That is newer than the
user's sources, so their next build would keep it.
"""

import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Final

_CARGO_FOLDERS: Final = {
    "target-dir": ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"),
    "build-dir": ("CARGO_BUILD_BUILD_DIR",),
}
"""Cargo's settings under `[build]`, each with the variables that override it, strongest first."""


def with_outputs_inside(
    env: Mapping[str, str], root: Path, cwd: Path, home: Path
) -> dict[str, str]:
    """Returns the variables for a command in a view, with paths still those of the real tree."""
    changed = dict(env)
    changed.pop("PYTHONPYCACHEPREFIX", None)
    for setting, variables in _CARGO_FOLDERS.items():
        folders = [cwd / env[name] for name in variables if env.get(name)]
        folders += _configured_for_cargo(setting, cwd, Path(env.get("CARGO_HOME", home / ".cargo")))
        if folders and not _is_inside(folders[0], root):
            changed[variables[0]] = str(root / "target")
    return changed


def _is_inside(folder: Path, root: Path) -> bool:
    is_template = "{" in str(folder)  # Such as {cargo-cache-home}.
    return not is_template and Path(os.path.realpath(folder)).is_relative_to(root)


def _configured_for_cargo(setting: str, cwd: Path, cargo_home: Path) -> Iterator[Path]:
    """Gives the setting's value in each of cargo's files, strongest first."""
    for folder in (*(parent / ".cargo" for parent in (cwd, *cwd.parents)), cargo_home):
        for file in filter(os.path.isfile, (folder / "config", folder / "config.toml")):
            with suppress(OSError, ValueError, KeyError, TypeError):
                yield folder.parent / tomllib.loads(file.read_text("utf-8"))["build"][setting]
