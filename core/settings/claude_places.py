"""Where Claude Code's files lie. What reads them is loaded only if they are there."""

import glob
import os
import pwd
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Final

from pilothouse.core.base.paths import expand_home
from pilothouse.core.settings.home import user_home

HOOKS_FOLDER: Final = ".claude/hooks"
_CLAUDE_FILES: Final = (".claude/settings.json", ".claude/settings.local.json")


def claude_folder(environ: Mapping[str, str]) -> Path:
    """Returns the folder of the user's files for Claude Code."""
    chosen = environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"
    return Path(expand_home(chosen, user_home(environ))).absolute()


def managed_folder(environ: Mapping[str, str]) -> Path | None:
    """Returns the folder of the settings that an organisation has put on this machine.

    They are meant for its accounts, so a session with a scratch home is kept apart from them.
    """
    if chosen := environ.get("PILOTHOUSE_MANAGED_DIR"):
        return Path(chosen).absolute()
    try:
        accounts_home = pwd.getpwuid(os.getuid()).pw_dir
    except KeyError:
        return None
    if os.path.realpath(user_home(environ)) != os.path.realpath(accounts_home):
        return None
    is_mac = sys.platform == "darwin"
    return Path("/Library/Application Support/ClaudeCode" if is_mac else "/etc/claude-code")


def managed_settings_files(environ: Mapping[str, str]) -> list[Path]:
    """Returns those that exist, lowest first."""
    folder = managed_folder(environ)
    if folder is None or not os.path.isdir(folder):  # noqa: PTH112
        return []
    drop_ins = sorted(glob.glob(f"{glob.escape(str(folder))}/managed-settings.d/*.json"))  # noqa: PTH207
    paths = [folder / "managed-settings.json", *map(Path, drop_ins)]
    return list(filter(os.path.isfile, paths))


def claude_settings_files(environ: Mapping[str, str], root: Path) -> dict[Path, bool]:
    """Returns Claude Code's settings files, lowest first, each with whether it is the user's.

    The managed ones come last, and count as the user's.
    """
    users = [claude_folder(environ) / Path(name).name for name in _CLAUDE_FILES]
    files = {path: path in users for path in [*users, *(root / name for name in _CLAUDE_FILES)]}
    return files | dict.fromkeys(managed_settings_files(environ), True)


def claude_state_file(environ: Mapping[str, str]) -> Path:
    """Returns the file in which `claude mcp add` keeps its servers."""
    has_own_folder = environ.get("CLAUDE_CONFIG_DIR")
    return (claude_folder(environ) if has_own_folder else user_home(environ)) / ".claude.json"


def has_claude_folder(environ: Mapping[str, str], root: Path) -> bool:
    """Without one there are no settings, and so no rules, hooks or installed plugins."""
    folders = (claude_folder(environ), root / ".claude", managed_folder(environ))
    return any(os.path.isdir(folder) for folder in folders if folder)  # noqa: PTH112
