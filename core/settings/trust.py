"""Records which projects' settings files the person has accepted.

A record holds a digest of the files as they were accepted, so any change to them ends the trust.
What comes from Claude Code's settings has a digest of its own. A record from a release that did not
use those lacks it, and so holds for the files that the person saw, and for no more.
"""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.base.path_key import path_key
from pilothouse.core.settings.home import Home

VERSION: Final = 1
HOOKS_IN: Final = "hooks in "
HOOK_SCRIPT: Final = "hook script "
"""These two start the titles under which a project's hooks are shown."""


@dataclass(frozen=True)
class Trust:
    """How much of what a project has now the person has accepted."""

    own_files: bool
    claude_settings: bool
    has_changed: bool = False
    """What is not trusted was so in an earlier version."""

    def covers(self, name: str) -> bool:
        return self.claude_settings if _is_claudes(name) else self.own_files


def digest_of_files(files: dict[str, str]) -> str:
    """`files` maps each file's name to its text."""
    return hashlib.sha256(json.dumps(sorted(files.items())).encode()).hexdigest()


def stored_trust(home: Home, root: Path, files: dict[str, str]) -> Trust:
    """Compares `files` with those that were accepted for the project at `root`."""
    record = _read_record(home, root) if files else {}
    digests = _digests(files)
    differing = [key for key, digest in digests.items() if record.get(key) != digest]
    return Trust(
        own_files="digest" not in differing,
        claude_settings="claude_digest" in digests and "claude_digest" not in differing,
        has_changed=any(key in record for key in differing),
    )


def trust(home: Home, root: Path, files: dict[str, str]) -> None:
    """Records that the person accepts `files` for the project at `root`. Raises `OSError`."""
    path = _record_path(home, root)
    make_private(path.parent)
    record = {"version": VERSION, "folder": str(root), **_digests(files)}
    replace_file(path, json.dumps(record).encode(), new_mode=0o600)


def _digests(files: dict[str, str]) -> dict[str, str]:
    claudes = {name: text for name, text in files.items() if _is_claudes(name)}
    own = {name: text for name, text in files.items() if name not in claudes}
    digests = {"digest": digest_of_files(own)}
    if claudes:
        digests["claude_digest"] = digest_of_files(claudes)
    return digests


def _is_claudes(name: str) -> bool:
    return name.startswith((".claude/", HOOKS_IN, HOOK_SCRIPT))


def _read_record(home: Home, root: Path) -> dict[str, object]:
    """A damaged record counts as none."""
    try:
        record = json.loads(_record_path(home, root).read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) else {}


def _record_path(home: Home, root: Path) -> Path:
    return home.trusted / f"{path_key(root)}.json"
