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
from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.commands import Schedule
from pilothouse.core.session.listing import is_open
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch

VERSION: Final = 1


@dataclass(frozen=True)
class StoredSchedule:
    """A schedule, with all that is needed to start its engine again."""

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
        work = self.schedule.work
        what = work.text if work.type == "submit" else f"workflow {work.file}"
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(self.schedule.at))
        if every := self.schedule.every:
            when += f", every {format_duration(every)}"
        return f"{one_line(what, 60)} (next {when}) in {self.cwd}"

    def save(self) -> None:
        # A ticket means something only to the client that sent it.
        schedule = self.schedule.model_dump(exclude={"ticket": True, "work": {"ticket"}})
        fields = {
            "version": VERSION,
            "cwd": self.cwd,
            "options": self.options,
            "trust": self.trust,
            "schedule": schedule,
        }
        make_private(self.home.schedules)
        replace_file(self.path, json.dumps(fields).encode(), new_mode=0o600)

    async def restart(self, environ: Mapping[str, str], *, debug: bool) -> None:
        """Returns once a new engine has it. A run that was missed is made up for once."""
        from pilothouse.core.client.background import restart_schedule  # Late, for a quick start.

        launch = Launch(
            cwd=Path(self.cwd),
            environ=environ,
            options=self.options,
            resume=self.session,
            trust=self.trust,
            debug=debug,
        )
        await restart_schedule(launch, self.schedule)


def stored_schedules(home: Home) -> list[StoredSchedule]:
    """Leaves out any that cannot be read."""
    schedules = []
    for path in sorted(home.schedules.glob("*.json")):
        with suppress(OSError, ValueError, KeyError, TypeError):
            fields = json.loads(path.read_bytes())
            if fields["version"] > VERSION:
                continue  # A restart would save it again without what we do not know.
            stored = StoredSchedule(
                home=home,
                session=path.stem,
                cwd=fields["cwd"],
                options=fields["options"],
                trust=fields["trust"],
                schedule=Schedule.model_validate(fields["schedule"]),
            )
            schedules.append(stored)
    return schedules
