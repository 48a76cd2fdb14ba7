"""Stored schedules. Each belongs to a session, whose engine stays up for it."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final, NamedTuple

from pydantic import BaseModel, StrictBool, ValidationError

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.base.durations import format_duration
from pilothouse.core.base.format_version import version_problem
from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.commands import Schedule
from pilothouse.core.session.log import is_live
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
    trust_predates_hooks: bool = False
    trusted_digest: str = ""
    """An earlier release stored none. Its trust is pinned at the first restart."""

    @property
    def path(self) -> Path:
        return self.home.schedules / f"{self.session}.json"

    @property
    def is_running(self) -> bool:
        return is_live(self.home.sessions / self.session / LOG_NAME)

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
            "trusted_digest": self.trusted_digest,
            "trust_predates_hooks": self.trust_predates_hooks,
            "schedule": schedule,
        }
        make_private(self.home.schedules)
        replace_file(self.path, json.dumps(fields).encode(), new_mode=0o600)

    async def restart(self, environ: Mapping[str, str], *, debug: bool) -> list[str]:
        """Returns a new engine's warnings, once it has it. A missed run is made up for once."""
        from pilothouse.core.client.background import restart_schedule  # Late, for a quick start.

        launch = Launch(
            cwd=Path(self.cwd),
            environ=environ,
            options=self.options,
            resume=self.session,
            trust=self.trust,
            trusted_digest=self.trusted_digest,
            trust_predates_hooks=self.trust_predates_hooks,
            debug=debug,
        )
        return await restart_schedule(launch, self.schedule)


class UnreadableSchedule(NamedTuple):
    """A schedule's file that is damaged, or from a later release. It does not run."""

    path: Path
    problem: str

    @property
    def session(self) -> str:
        return self.path.stem

    @property
    def in_words(self) -> str:
        removal = f"To drop the schedule: pilothouse schedules cancel {self.session}"
        return f"{self.path} {self.problem} {removal}"


class _Fields(BaseModel, defer_build=True):
    """What a schedule's file holds beside its version."""

    cwd: str
    options: dict[str, Any]
    trust: StrictBool
    trusted_digest: str = ""
    trust_predates_hooks: StrictBool = True
    schedule: Schedule


def all_schedules(home: Home) -> list[StoredSchedule | UnreadableSchedule]:
    schedules = []
    for path in sorted(home.schedules.glob("*.json")):
        with suppress(FileNotFoundError):  # It has just ended.
            schedules.append(_read(home, path))
    return schedules


def stored_schedules(home: Home) -> list[StoredSchedule]:
    """Returns those that can be read."""
    return [one for one in all_schedules(home) if isinstance(one, StoredSchedule)]


def _read(home: Home, path: Path) -> StoredSchedule | UnreadableSchedule:
    try:
        values = json.loads(path.read_bytes())
        # A later one is not read: a restart would save it again without what we do not know.
        if isinstance(values, dict) and (
            problem := version_problem(values.get("version"), VERSION)
        ):
            return UnreadableSchedule(path, problem)
        fields = _Fields.model_validate(values)
    except FileNotFoundError:
        raise
    except OSError as error:
        return UnreadableSchedule(path, f"cannot be read: {error.strerror}.")
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "its top level"
        return UnreadableSchedule(path, f"is damaged at {place}: {fault['msg']}.")
    except (ValueError, RecursionError) as error:
        return UnreadableSchedule(path, f"is damaged: {one_line(str(error))}.")
    return StoredSchedule(
        home=home,
        session=path.stem,
        cwd=fields.cwd,
        options=fields.options,
        trust=fields.trust,
        trusted_digest=fields.trusted_digest,
        trust_predates_hooks=fields.trust_predates_hooks,
        schedule=fields.schedule,
    )
