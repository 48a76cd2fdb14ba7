"""Commands that go on in the background. Waiting for one costs no model steps."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Final

from pilothouse.core.base.errors import HaltError, SandboxError, ToolError
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import clean, one_line
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.live import Output
from pilothouse.core.protocol.safety import JobEnded, JobStarted
from pilothouse.core.safety.layout import Confinement
from pilothouse.core.session.journal import Journal
from pilothouse.core.system.capture import Capture
from pilothouse.core.system.processes import ExitStatus
from pilothouse.core.workspace.workspace import Workspace

MOST_RUNNING: Final = 16
_SEARCHED_BYTES: Final = 64 << 10


@dataclass
class Job:
    """One background command, and the output that the model has not read yet."""

    id: str
    command: str
    confinement: Confinement | None
    unread: Capture
    recent: bytes = b""
    """The end of all its output, which `until` is looked for in."""
    exit_status: ExitStatus | None = None
    awaited: bool = False
    """A call is waiting for it, and that call's result will tell the model of its end."""
    wakeup: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def summary(self) -> str:
        state = self.exit_status.description if self.exit_status else "is running"
        return f"Job {self.id} {state}."

    def feed(self, chunk: bytes) -> None:
        self.unread.feed(chunk)
        self.recent = (self.recent + chunk)[-_SEARCHED_BYTES:]
        self.wakeup.set()


class Jobs:
    """One agent's background commands. They all end when it does."""

    def __init__(self, journal: Journal, workspace: Workspace) -> None:
        self._journal = journal
        self._workspace = workspace
        self.all: dict[str, Job] = {}
        self._supervisor = Supervisor(journal.notify_error)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._closing = False

    def start(
        self,
        command: str,
        confinement: Confinement | None,
        timeout: float | None,
        output_limit: int,
    ) -> Job:
        state = self._journal.state
        if len(state.running_jobs) >= MOST_RUNNING:
            raise ToolError(f"{MOST_RUNNING} jobs are running already. Stop one first.")
        id = str(state.jobs_started + 1)
        job = Job(id, command, confinement, self._capture(id, output_limit))
        self._journal.record_intent(JobStarted(job=id, command=command))
        self.all[id] = job
        self._tasks[id] = self._supervisor.start(self._run(job, timeout), f"job {id}")
        return job

    def named(self, id: str) -> Job:
        if job := self.all.get(id.strip().removeprefix("job").strip(" -")):
            return job
        raise ToolError(f"There is no job {id!r}. Jobs end with Pilothouse; list shows the others.")

    def read(self, job: Job, output_limit: int) -> str:
        """Returns the output since the last read. `output_limit` bounds what comes next."""
        capture = job.unread
        job.unread = self._capture(job.id, output_limit)
        capture.close()
        return capture.text()

    async def wait(self, job: Job, until: str, timeout: float) -> None:
        """Also returns when the person writes, so that a long wait does not hold them up."""

        def wake_on_message(event: Event) -> None:
            if event.type == "message_queued":
                job.wakeup.set()

        self._journal.watchers.append(wake_on_message)
        job.awaited = True
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    await self._wait_for_end_or_text(job, until)
        finally:
            job.awaited = False
            self._journal.watchers.remove(wake_on_message)

    async def stop(self, job: Job) -> None:
        job.awaited = True
        await asyncio.sleep(0)  # A task that is cancelled before its first line logs no end.
        task = self._tasks[job.id]
        if not task.done():
            task.cancel()
            await asyncio.wait([task])

    async def close(self) -> None:
        self._closing = True
        await self._supervisor.cancel()

    async def _wait_for_end_or_text(self, job: Job, until: str) -> None:
        while not (job.exit_status or self._journal.state.queued):
            if until and until.encode() in job.recent:
                return
            job.wakeup.clear()
            await job.wakeup.wait()

    def _capture(self, id: str, output_limit: int) -> Capture:
        def publish(text: str) -> None:
            self._journal.publish(Output(source=f"job {id}", text=text))

        return self._workspace.with_output_limit(output_limit).shell.capture(publish)

    async def _run(self, job: Job, timeout: float | None) -> None:
        began = time.monotonic()
        status = ExitStatus(None, "was stopped")
        try:
            status = await self._workspace.run(job.command, job.confinement, job.feed, timeout)
        except SandboxError as error:
            self._journal.notify_error(str(error))
            status = ExitStatus(None, "did not run, because the sandbox could not start")
        except HaltError as error:
            status = ExitStatus(None, f"did not run. {error}".removesuffix("."))
        finally:
            job.exit_status = status
            job.unread.close()
            job.wakeup.set()
            self._record_end(job, status, time.monotonic() - began)
            self._workspace.recorder.checkpoint_in_background()

    def _record_end(self, job: Job, status: ExitStatus, seconds: float) -> None:
        ending = clean(status.description)
        ok = status.code == 0
        self._journal.record(JobEnded(job=job.id, ok=ok, ending=ending, seconds=round(seconds, 3)))
        if self._closing:
            _tell_of_lost_job(self._journal, job.id, job.command)
        elif not job.awaited:
            command = one_line(job.command, 80)
            self._journal.queue_note(note("job_ended", job=job.id, command=command, ending=ending))


def end_lost_jobs(journal: Journal) -> None:
    """Records the end of the jobs that a crashed engine left running in the log."""
    for id, command in sorted(journal.state.running_jobs.items()):
        journal.record(JobEnded(job=id, ok=False, ending="ended with Pilothouse", seconds=0))
        _tell_of_lost_job(journal, id, command)


def _tell_of_lost_job(journal: Journal, id: str, command: str) -> None:
    journal.queue_note(note("job_lost", job=id, command=one_line(command, 80)))
