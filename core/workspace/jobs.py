"""Commands that go on in the background. Waiting for one costs no model steps."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Final

from pilothouse.core.base.errors import SandboxError, ToolError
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
_SEARCHED: Final = 64 << 10


@dataclass
class Job:
    id: str
    command: str
    confinement: Confinement | None
    unread: Capture
    recent: bytes = b""
    """The end of all its output, which `until` is looked for in."""
    ending: ExitStatus | None = None
    watched: bool = False
    wakeup: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def summary(self) -> str:
        return f"Job {self.id} {self.ending.description if self.ending else 'is running'}."

    def feed(self, chunk: bytes) -> None:
        self.unread.feed(chunk)
        self.recent = (self.recent + chunk)[-_SEARCHED:]
        self.wakeup.set()


class Jobs:
    def __init__(self, journal: Journal, workspace: Workspace) -> None:
        self._journal, self._workspace = journal, workspace
        self.all: dict[str, Job] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def start(self, command: str, confinement: Confinement | None, timeout: float | None) -> Job:
        if len(self._journal.state.running_jobs) >= MOST_RUNNING:
            raise ToolError(f"{MOST_RUNNING} jobs are running already. Stop one first.")
        id = str(self._journal.state.jobs_started + 1)
        job = self.all[id] = Job(id, command, confinement, self._capture(id))
        self._journal.record(JobStarted(job=id, command=command))
        self._tasks[id] = asyncio.create_task(self._run(job, timeout))
        return job

    def named(self, id: str) -> Job:
        if job := self.all.get(id.strip().removeprefix("job").strip(" -")):
            return job
        raise ToolError(f"There is no job {id!r}. Jobs end with Pilothouse; list shows the others.")

    def read(self, job: Job) -> str:
        capture, job.unread = job.unread, self._capture(job.id)
        capture.close()
        return capture.text()

    async def wait(self, job: Job, until: str, timeout: float) -> None:
        """Also returns when the person writes, so that a long wait does not hold them up."""

        def listen(event: Event) -> None:
            if event.type == "message_queued":
                job.wakeup.set()

        self._journal.watchers.append(listen)
        job.watched = True
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    while not (job.ending or self._journal.state.queued):
                        if until and until.encode() in job.recent:
                            return
                        job.wakeup.clear()
                        await job.wakeup.wait()
        finally:
            job.watched = False
            self._journal.watchers.remove(listen)

    async def stop(self, job: Job, *, quietly: bool = True) -> None:
        job.watched = quietly
        await asyncio.sleep(0)  # A task that is cancelled before its first line logs no end.
        if not (task := self._tasks[job.id]).done():
            task.cancel()
            await asyncio.wait([task])

    async def close(self) -> None:
        await asyncio.gather(*(self.stop(job, quietly=False) for job in self.all.values()))

    def _capture(self, id: str) -> Capture:
        source = f"job {id}"
        return self._workspace.shell.capture(
            lambda text: self._journal.publish(Output(source=source, text=text))
        )

    async def _run(self, job: Job, timeout: float | None) -> None:
        began, ending = time.monotonic(), ExitStatus(None, "was stopped")
        try:
            ending = await self._workspace.run(job.command, job.confinement, job.feed, timeout)
        except SandboxError as error:
            self._journal.notify(str(error), "error")
            ending = ExitStatus(None, "did not run, because the sandbox could not start")
        finally:
            job.ending = ending
            job.unread.close()
            job.wakeup.set()
            seconds = round(time.monotonic() - began, 3)
            end_job(self._journal, job.id, "" if job.watched else job.command, ending, seconds)
            self._workspace.recorder.mark()


def end_job(journal: Journal, id: str, command: str, ending: ExitStatus, seconds: float) -> None:
    """The model is told of it if `command` is given."""
    words = clean(ending.description)
    journal.record(JobEnded(job=id, ok=ending.code == 0, ending=words, seconds=seconds))
    if command:
        journal.news.append(note("job_ended", job=id, command=one_line(command, 80), ending=words))
