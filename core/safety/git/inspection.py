"""Takes out of a repository whatever a git command left there that would run a program later.

Mounts close most such files while the command runs. They cannot close one that does not exist
yet, nor some keys of a config file that git must write. So the repository is recorded before each
command and inspected after it, however the command ended:

- A config key that is not harmless gets its old values back.
- A hook in a hooks folder that is new is renamed, so that git does not run it.
- A `commondir` that leads to another repository is put right, and a new link is removed.
- The `exec` lines that an unfinished rebase has gained become comments.

What the mounts did close is not inspected, so the user's own changes meanwhile are kept.
These functions block, so they are called in a thread.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from pilothouse.core.safety.git.config_keys import is_harmless
from pilothouse.core.safety.git.folders import CONFIG_FILES, git_folders

_TODO: Final = "rebase-merge/git-rebase-todo"
_EXEC_LINE: Final = rb"(?m)^[ \t]*(?:x|exec)[ \t].*$"
_GIT_TIMEOUT: Final = 10.0

_Identity = tuple[int, int] | None
_Entries = list[tuple[str, str]]


@dataclass(frozen=True)
class _Record:
    """One git folder before the command. The defaults are those of one that did not exist."""

    identity: _Identity = None
    hooks: _Identity = None
    files: dict[str, bytes] = field(default_factory=dict)


class Inspection:
    """Records a repository when it is made, and later takes out what has been planted."""

    def __init__(self, repository: Path, git: str, trees: Sequence[Path]) -> None:
        """`git` is the program. A submodule's working tree must lie in one of `trees`."""
        self._repository = repository
        self._git = git
        self._trees = trees
        self._before = {folder: _record(folder) for folder in git_folders(repository)}

    def clean(self, *, config_was_open: bool) -> list[str]:
        """Returns a phrase for each thing that was taken out."""
        removed: list[str] = []
        for folder in list(git_folders(self._repository)):
            before = self._before.get(folder, _Record())
            is_new = before.identity != _identity(folder)
            if folder.is_symlink():
                if is_new:
                    folder.unlink()
                    removed.append(f"the link {folder.name}")
                continue
            if is_new or before.hooks != _identity(folder / "hooks"):
                removed += _disable_hooks(folder / "hooks")
            for name in CONFIG_FILES:
                if config_was_open or is_new or name not in before.files:
                    removed += self._clean_config(folder / name, before.files.get(name))
            removed += _clean_commondir(folder, before.files.get("commondir"))
            removed += _clean_todo(folder / _TODO, before.files.get(_TODO, b""))
        return list(dict.fromkeys(removed))

    def _clean_config(self, file: Path, before: bytes | None) -> list[str]:
        now = _read(file)
        if now == before and (now is not None or not os.path.lexists(file)):
            return []
        try:
            if file.is_symlink() or now is None:
                raise OSError("It is no plain file.")
            return self._restore_keys(file, self._entries(before or b""), self._entries(now))
        except (OSError, subprocess.SubprocessError):
            _put_back(file, before)
            return [f"the changes to {file.name}"]

    def _restore_keys(self, file: Path, before: _Entries, now: _Entries) -> list[str]:
        added = [entry for entry in now if entry not in before]
        keys = dict.fromkeys(key for key, value in added if not self._is_allowed(file, key, value))
        for key in keys:
            self._config(str(file), "--unset-all", key)
            for value in (value for old_key, value in before if old_key == key):
                self._config(str(file), "--add", key, value)
        return [f"the setting {key}" for key in keys]

    def _is_allowed(self, file: Path, key: str, value: str) -> bool:
        if key == "core.worktree":
            tree = Path(os.path.realpath(file.parent / value))
            return ".git" not in tree.parts and any(map(tree.is_relative_to, self._trees))
        return is_harmless(key, value)

    def _entries(self, content: bytes) -> _Entries:
        listed = self._config("-", "--list", "-z", stdin=content).split("\0")[:-1]
        return [entry.partition("\n")[::2] for entry in listed]

    def _config(self, file: str, *arguments: str, stdin: bytes = b"") -> str:
        done = subprocess.run(
            [self._git, "config", "--no-includes", "--file", file, *arguments],
            input=stdin,
            capture_output=True,
            check=True,
            cwd="/",
            env={},
            timeout=_GIT_TIMEOUT,
        )
        return os.fsdecode(done.stdout)


def _record(folder: Path) -> _Record:
    contents = {name: _read(folder / name) for name in (*CONFIG_FILES, "commondir", _TODO)}
    files = {name: content for name, content in contents.items() if content is not None}
    return _Record(_identity(folder), _identity(folder / "hooks"), files)


def _identity(path: Path) -> _Identity:
    with suppress(OSError):
        status = path.lstat()
        return status.st_dev, status.st_ino
    return None


def _read(file: Path) -> bytes | None:
    with suppress(OSError):
        if file.is_file():  # Reading a pipe would never end.
            return file.read_bytes()
    return None


def _put_back(file: Path, content: bytes | None) -> None:
    """Replaces the entry itself, and never writes through a link."""
    if file.is_dir() and not file.is_symlink():
        shutil.rmtree(file)
    file.unlink(missing_ok=True)
    if content is not None:
        with file.open("xb") as opened:
            opened.write(content)


def _disable_hooks(folder: Path) -> Iterator[str]:
    if folder.is_symlink():
        folder.unlink()
        yield "a link to other hooks"
    elif folder.is_dir():
        # No hook's name has a dot in it.
        for hook in [path for path in folder.iterdir() if "." not in path.name]:
            hook.rename(hook.with_suffix(".disabled"))
            yield f"the hook {hook.name}"


def _clean_commondir(folder: Path, before: bytes | None) -> Iterator[str]:
    file = folder / "commondir"
    usual = b"../..\n" if folder.parent.name == "worktrees" else None
    is_as_it_was = _read(file) in (before, usual) and not file.is_symlink()
    if os.path.lexists(file) and not is_as_it_was:
        _put_back(file, before or usual)
        yield "a commondir file"


def _clean_todo(file: Path, before: bytes) -> Iterator[str]:
    if file.parent.is_symlink():
        file.parent.unlink()
        yield "a link to another rebase"
        return
    now = _read(file) or b""
    known = re.findall(_EXEC_LINE, before)
    cleaned = re.sub(_EXEC_LINE, lambda line: line[0] if line[0] in known else b"# " + line[0], now)
    if cleaned != now or file.is_symlink():
        _put_back(file, cleaned)
        yield "the remaining exec lines of the rebase"
