"""Stored schedules. Each belongs to a session, whose engine stays up for it."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.base.durations import format_duration
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import one_line
from pilothouse.core.client.sockets import WATCH
from pilothouse.core.client.spawn import spawn_engine
from pilothouse.core.protocol.codec import encode, parse_event
from pilothouse.core.protocol.commands import Schedule
from pilothouse.core.session.listing import is_open
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch

VERSION: Final = 1


@dataclass(frozen=True)
class StoredSchedule:
    home: Home
    session: str
    cwd: str
    options: dict[str, Any]
    trust: bool
    schedule: Schedule

    @property
    def path(self) -> Path:
        return self.home.schedules / f"{self.session}.json"

    @property
    def is_running(self) -> bool:
        return is_open(self.home.sessions / self.session / LOG_NAME)

    @property
    def in_words(self) -> str:
        work, every = self.schedule.work, self.schedule.every
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(self.schedule.at))
        what = one_line(work.text if work.type == "submit" else f"workflow {work.file}", 60)
        repeats = f", every {format_duration(every)}" if every else ""
        return f"{what} (next {when}{repeats}) in {self.cwd}"

    def save(self) -> None:
        fields = {"version": VERSION, "cwd": self.cwd, "options": self.options, "trust": self.trust}
        make_private(self.home.schedules)
        text = json.dumps(fields | {"schedule": self.schedule.model_dump()})
        replace_file(self.path, text.encode(), new_mode=0o600)

    def restart(self, environ: Mapping[str, str]) -> None:
        """Waits until the new engine has it. A run that was missed is made up for once."""
        launch = Launch(
            Path(self.cwd), environ, self.options, self.session, trust=self.trust, detached=True
        )
        with spawn_engine(launch).socket as connection:
            connection.sendall(WATCH)
            live = False
            for event in filter(None, map(parse_event, connection.makefile("rb"))):
                if live and event.type == "scheduled":
                    return
                if event.type == "closed":
                    raise UserError(event.problem)
                if live and event.type == "notice" and event.level == "error":
                    raise UserError(event.text)
                if not live and event.type == "ready":
                    live = True
                    connection.sendall(encode(self.schedule))
        raise UserError(f"The engine ended. Try: pilothouse schedules restart {self.session}")


def stored_schedules(home: Home) -> list[StoredSchedule]:
    found = []
    for path in sorted(home.schedules.glob("*.json")):
        with suppress(OSError, ValueError, KeyError, TypeError):
            fields = json.loads(path.read_bytes())
            if fields["version"] > VERSION:
                continue  # A restart would save it again without what we do not know.
            schedule = Schedule.model_validate(fields["schedule"])
            found.append(
                StoredSchedule(
                    home, path.stem, fields["cwd"], fields["options"], fields["trust"], schedule
                )
            )
    return found
