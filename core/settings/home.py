"""Where the user's own files live."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import platformdirs


@dataclass(frozen=True)
class Home:
    config: Path
    data: Path

    @classmethod
    def find(cls, environ: Mapping[str, str]) -> "Home":
        if moved := environ.get("PILOTHOUSE_HOME"):
            folder = Path(moved).expanduser().absolute()
            return cls(folder, folder)
        return cls(
            platformdirs.user_config_path("pilothouse"), platformdirs.user_data_path("pilothouse")
        )

    @property
    def settings(self) -> Path:
        return self.config / "config.toml"

    @property
    def sessions(self) -> Path:
        return self.data / "sessions"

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
    def themes(self) -> Path:
        return self.config / "themes"

    @property
    def checkpoints(self) -> Path:
        return self.data / "checkpoints"

    def private(self, root: Path) -> tuple[Path, ...]:
        """What the model is kept out of. A workspace inside the home must stay usable."""
        folders = dict.fromkeys(folder.resolve() for folder in (self.config, self.data))
        parts = (
            "config.toml",
            "sessions",
            "checkpoints",
            "trusted",
            "sockets",
            "graphs",
            "schedules",
            "logs",
            "history.jsonl",
        )
        return tuple(
            path
            for folder in folders
            for path in (
                [folder / part for part in parts] if root.is_relative_to(folder) else [folder]
            )
        )
