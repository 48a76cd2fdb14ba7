"""Where Pilothouse keeps the user's settings and data."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Final

import platformdirs

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.paths import expand_tilde

_APP_NAME: Final = "pilothouse"
_LOCATION_VARIABLES: Final = ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
_PRIVATE_NAMES: Final = (
    "config.toml",
    "sessions",
    "activity.jsonl",
    "checkpoints",
    "trusted",
    "noticed",
    "sockets",
    "live",
    "graphs",
    "schedules",
    "logs",
    "views",
    "history.jsonl",
    "drafts",
    "messages",
    "pasted",
    "spent",
    "keys.json",
    "sign-ins",
    "recent-models.json",
)


@dataclass(frozen=True)
class Home:
    """Pilothouse's two folders, for what the user writes and for what Pilothouse stores."""

    config: Path
    data: Path

    @classmethod
    def find(cls, environ: Mapping[str, str]) -> "Home":
        """Returns the folders for a session's variables, which need not be this process's."""
        if chosen := environ.get("PILOTHOUSE_HOME"):
            folder = _chosen_folder(chosen, environ)
            return cls(folder, folder)

        variables = _location_variables(environ)
        process_variables = _location_variables(os.environ)
        if "HOME" not in variables:
            # A session that names no other home belongs to this process's user.
            variables = process_variables | variables
        if variables == process_variables:
            config = platformdirs.user_config_path(_APP_NAME)
            return cls(config, platformdirs.user_data_path(_APP_NAME))

        config = _platform_folder(variables, "XDG_CONFIG_HOME", ".config")
        return cls(config, _platform_folder(variables, "XDG_DATA_HOME", ".local/share"))

    @property
    def settings(self) -> Path:
        return self.config / "config.toml"

    @property
    def sessions(self) -> Path:
        return self.data / "sessions"

    @property
    def trusted(self) -> Path:
        return self.data / "trusted"

    @property
    def noticed(self) -> Path:
        """For each project, which unused files the person has been told of."""
        return self.data / "noticed"

    @property
    def sockets(self) -> Path:
        return self.data / "sockets"

    @property
    def graphs(self) -> Path:
        return self.data / "graphs"

    @property
    def worktrees(self) -> Path:
        return self.data / "worktrees"

    @property
    def trees(self) -> Path:
        """Sessions' own worktrees. Those in `worktrees` are sub-agents', and do not last."""
        return self.data / "trees"

    @property
    def live(self) -> Path:
        return self.data / "live"

    @property
    def views(self) -> Path:
        return self.data / "views"

    @property
    def schedules(self) -> Path:
        return self.data / "schedules"

    @property
    def logs(self) -> Path:
        return self.data / "logs"

    @property
    def debug_log(self) -> Path:
        return self.logs / "pilothouse.log"

    @property
    def history(self) -> Path:
        return self.data / "history.jsonl"

    @property
    def keys(self) -> Path:
        """With the data, because people copy their settings into a repository of dotfiles."""
        return self.data / "keys.json"

    @property
    def sign_ins(self) -> Path:
        """Tokens for MCP servers. The file in it is the SDK's, so the folder has the version."""
        return self.data / "sign-ins" / "1"

    @property
    def recent_models(self) -> Path:
        return self.data / "recent-models.json"

    @property
    def drafts(self) -> Path:
        return self.data / "drafts"

    @property
    def pasted_images(self) -> Path:
        return self.data / "pasted"

    @property
    def messages(self) -> Path:
        """Edited texts of commits and pull requests that have not been made yet."""
        return self.data / "messages"

    @property
    def spent(self) -> Path:
        """What each deleted session had spent."""
        return self.data / "spent"

    @property
    def themes(self) -> Path:
        return self.config / "themes"

    @property
    def checkpoints(self) -> Path:
        return self.data / "checkpoints"

    def private(self, root: Path) -> tuple[Path, ...]:
        """Returns the paths that the model is kept out of, when its workspace is `root`."""
        paths: list[Path] = []
        for folder in dict.fromkeys([self.config.resolve(), self.data.resolve()]):
            if root.is_relative_to(folder):
                # A workspace inside the home must stay usable.
                paths += [folder / name for name in _PRIVATE_NAMES]
            else:
                paths.append(folder)
        return tuple(paths)


def user_home(environ: Mapping[str, str]) -> Path:
    """Returns what `~` means in a session: its HOME, or else this process's."""
    return Path(environ.get("HOME") or Path.home())


def _chosen_folder(name: str, environ: Mapping[str, str]) -> Path:
    if not name.startswith("~"):
        return Path(name).absolute()
    folder = expand_tilde(name, user_home(environ))
    if folder == Path(name):
        raise UserError(
            f"PILOTHOUSE_HOME starts with {folder.parts[0]}, but there is no such user. "
            "Set it to a full path."
        )
    return folder.absolute()


def _location_variables(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: environ[name] for name in _LOCATION_VARIABLES if environ.get(name)}


def _platform_folder(variables: Mapping[str, str], xdg_variable: str, xdg_default: str) -> Path:
    """Follows the rules of platformdirs, which can read only this process's variables."""
    base = Path(variables.get(xdg_variable, ""))
    if not base.is_absolute():
        default = "Library/Application Support" if sys.platform == "darwin" else xdg_default
        base = user_home(variables).absolute() / default
    return base / _APP_NAME
