"""The ignore rules that git reads from outside the working tree.

They are the user's global ignore file and the repository's `info/exclude`. The global file is the
one that `core.excludesFile` names, or else `git/ignore` in the XDG folder of settings.

Only `git config` ever sees the user's settings, and it runs nothing that they name. It is asked
again only when a file of settings has changed, so the usual cost is a few calls of `stat`.
"""

import codecs
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.paths import expand_tilde
from pilothouse.core.system.file_stamps import Stamp, stamp_of
from pilothouse.core.system.git import WITHOUT_TRACING, GitError, run_git, split_at_nuls
from pilothouse.core.system.repository import common_git_folder, git_folder

_VARIABLES: Final = ("PATH", "HOME", "XDG_CONFIG_HOME")
_CONFIG_VARIABLE_PREFIX: Final = "GIT_CONFIG_"
_CONFIG_TIMEOUT: Final = 5.0
_MAX_RULES_BYTES: Final = 4 << 20


def settings_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables by which git finds the user's settings."""
    return {
        name: value
        for name, value in environ.items()
        if name in _VARIABLES or name.startswith(_CONFIG_VARIABLE_PREFIX)
    }


class UserExcludes:
    """Reads those rules for one working tree, and follows changes to them."""

    def __init__(self, root: Path, environ: Mapping[str, str]) -> None:
        self._root = root
        self._env = settings_variables(environ) | WITHOUT_TRACING
        self._home = Path(environ.get("HOME") or os.devnull)
        self._xdg_folder = Path(environ.get("XDG_CONFIG_HOME") or self._home / ".config") / "git"
        self._global_file = self._xdg_folder / "ignore"
        self._repository_file = root / ".git/info/exclude"
        self._settings_stamps: dict[Path, Stamp | None] = {}

    async def read(self) -> bytes:
        """Returns the rules as one ignore file, in which later lines win as they do in git."""
        stamps = self._settings_stamps
        if not stamps or any(_stamp_of_target(file) != stamps[file] for file in stamps):
            await self._find_files()
        files = (self._global_file, self._repository_file)
        return b"".join(_read_rules(file) + b"\n" for file in files)

    async def _find_files(self) -> None:
        self._repository_file = common_git_folder(self._root) / "info/exclude"
        stamps = {file: _stamp_of_target(file) for file in self._usual_settings_files()}
        try:
            settings = await self._list_settings()
        except GitError:
            # Settings that are being edited may not parse. What they last said still holds.
            included = {file: _stamp_of_target(file) for file in self._settings_stamps}
            self._settings_stamps = included | stamps
            return
        self._global_file = self._xdg_folder / "ignore"
        for origin, key, value in settings:
            sources = [origin]
            if key == "core.excludesfile":
                self._global_file = self._root / expand_tilde(value, self._home)
            elif key.startswith("include") and key.endswith(".path"):
                # It may not exist yet.
                sources.append(origin.parent / expand_tilde(value, self._home))
            if key.startswith("includeif.onbranch:"):
                sources.append(git_folder(self._root) / "HEAD")
            stamps |= {file: _stamp_of_target(file) for file in sources if file not in stamps}
        self._settings_stamps = stamps

    def _usual_settings_files(self) -> list[Path]:
        return [
            Path(self._env.get("GIT_CONFIG_GLOBAL") or self._home / ".gitconfig"),
            self._xdg_folder / "config",
            common_git_folder(self._root) / "config",
            git_folder(self._root) / "config.worktree",
        ]

    async def _list_settings(self) -> list[tuple[Path, str, str]]:
        """Returns the file, the key and the value of each setting, with the strongest last."""
        arguments = ("config", "--list", "--includes", "--show-origin", "-z")
        output = await run_git(*arguments, cwd=self._root, env=self._env, timeout=_CONFIG_TIMEOUT)
        fields = split_at_nuls(output)
        settings = []
        for origin, setting in zip(fields[::2], fields[1::2], strict=False):
            key, _, value = setting.partition("\n")
            settings.append((self._root / origin.removeprefix("file:"), key, value))
        return settings


def _stamp_of_target(file: Path) -> Stamp | None:
    """Follows links, since settings are often links into a repository of dotfiles."""
    try:
        return stamp_of(file.stat())
    except OSError:
        return None


def _read_rules(file: Path) -> bytes:
    with suppress(OSError):
        if file.is_file() and file.stat().st_size <= _MAX_RULES_BYTES:
            return file.read_bytes().removeprefix(codecs.BOM_UTF8)
    return b""
