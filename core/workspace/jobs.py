"""An agent's shell commands, and those of them that go on in the background as jobs.

Every command runs in a task of its own, so the call that started it can stop waiting for it.

- A command that starts as a job has a terminal, and can be typed into.
- One that starts in the foreground has no input. It becomes a job at the default timeout, or when
  the person asks. Its input stays closed, and a timeout that it was given still ends it.
- A job is in the log from `JobStarted` to `JobEnded`. The model hears of its end once: from the
  call that waits for it, or else in a note.
- Jobs end when their agent does. With `keeps_jobs`, each is left to a keeper instead.
"""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Final

from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.errors import HaltError, SandboxError, ToolError, UserError
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import clean, one_line
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.live import Output
from pilothouse.core.protocol.safety import JobEnded, JobStarted
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.safety.layout import Confinement
from pilothouse.core.session.journal import Journal
from pilothouse.core.system.capture import Capture
from pilothouse.core.system.console import Console, Kind
from pilothouse.core.system.keeper import hand_over
from pilothouse.core.system.processes import ExitStatus
from pilothouse.core.workspace.job import Job
from pilothouse.core.workspace.workspace import Workspace

MOST_RUNNING: Final = 16
_TOO_MANY: Final = f"{MOST_RUNNING} jobs are running already. Stop one first."
_LONGEST_COMMAND_NAMED: Final = 80


class Jobs:
    """One agent's running commands."""

    def __init__(self, journal: Journal, workspace: Workspace, *, can_follow: bool) -> None:
        """`can_follow` says that the agent has the tool with which to follow a job."""
        self.all: dict[str, Job] = {}
        self.keeps_jobs = False
        """Set before any command starts, it lets jobs outlive Pilothouse."""
        self._journal = journal
        self._workspace = workspace
        self._can_follow = can_follow
        self._supervisor = Supervisor(journal.notify_error)
        self._foreground: dict[Job, asyncio.Event] = {}
        """Each with the event that ends its call's wait."""
        self._closing = False

    @property
    def any_in_foreground(self) -> bool:
        return bool(self._foreground)

    def start(
        self,
        command: str,
        confinement: Confinement | None,
        timeout: float | None,
        output_limit: int,
    ) -> Job:
        if self._is_full:
            raise ToolError(_TOO_MANY)
        job = Job(command, confinement, self._console("interactive"), timeout, source="")
        self._number(job)
        self._launch(job, output_limit)
        return job

    def start_in_foreground(
        self,
        command: str,
        confinement: Confinement | None,
        timeout: float | None,
        output_limit: int,
        call_id: str,
    ) -> Job:
        """The caller must go on to `follow` it."""
        # What only reads prints data for the model, which no width may cut, and often in floods.
        is_displayed = self._workspace.shell.window.is_shown and not analyse(command).reads_only
        console = self._console("display" if is_displayed else "pipe")
        job = Job(command, confinement, console, timeout, source=call_id)
        self._launch(job, output_limit)
        return job

    async def follow(self, job: Job, default_timeout: float) -> None:
        """Returns when the command has ended, or has become a job. Raises its `error`."""
        is_over = asyncio.Event()
        self._foreground[job] = is_over
        job.task.add_done_callback(lambda _: is_over.set())
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(None if job.timeout else default_timeout):
                    await is_over.wait()
            if not job.task.done() and not self._why_none_can_move():
                self._number(job)
        finally:
            del self._foreground[job]
            if not (job.id or job.task.done()):
                await uncancellable(self.stop(job))
                job.exit_status = ExitStatus(None, f"timed out after {default_timeout:g} s")
        if job.error:
            raise job.error

    def move_to_background(self) -> None:
        """Has the commands in the foreground go on as jobs, as the person asks."""
        if problem := self._why_none_can_move():
            raise UserError(problem)
        for job, is_over in self._foreground.items():
            job.moved_by_person = True
            is_over.set()

    def named(self, id: str) -> Job:
        if job := self.all.get(id.strip().removeprefix("job").strip(" -")):
            return job
        raise ToolError(f"There is no job {id!r}. Jobs end with Pilothouse; list shows the others.")

    def read(self, job: Job, output_limit: int) -> str:
        """Returns the output since the last read. `output_limit` bounds what comes next."""
        capture = job.unread
        capture.close()
        job.unread = self._capture(job, output_limit)
        return capture.text()

    async def wait(self, job: Job, until: str, timeout: float) -> None:
        with _awaiting(job):
            await self._wait(job, until, timeout, is_enough=lambda: False)

    async def write(self, job: Job, text: str, until: str, timeout: float) -> None:
        """Types `text`, and waits for the text `until`, or else for the end of the answer."""
        with _awaiting(job):
            await job.type(text)
            await self._wait(job, until, timeout, lambda: not until and job.has_answered())

    async def stop(self, job: Job) -> None:
        job.awaited = True
        await asyncio.sleep(0)  # A task that is cancelled before its first line logs no end.
        if not job.task.done():
            job.task.cancel()
            await asyncio.wait([job.task])

    async def close(self) -> None:
        self._closing = True
        try:
            if self.keeps_jobs:
                for job in self.all.values():
                    await self._keep(job)
        finally:
            await self._supervisor.cancel()

    @property
    def _is_full(self) -> bool:
        return len(self._journal.state.running_jobs) >= MOST_RUNNING

    def _why_none_can_move(self) -> str | None:
        if not self._can_follow:
            return "This agent has no job tool, so it could not follow the command. Let it finish."
        return _TOO_MANY if self._is_full else None

    def _console(self, kind: Kind) -> Console:
        return Console(kind, self._workspace.shell.window, may_outlive_us=self.keeps_jobs)

    def _number(self, job: Job) -> None:
        id = str(self._journal.state.jobs_started + 1)
        started = JobStarted(job=id, command=job.command, call_id=job.source or None)
        self._journal.record_intent(started)
        job.id = id
        job.source = f"job {id}"
        self.all[id] = job

    def _launch(self, job: Job, output_limit: int) -> None:
        job.unread = self._capture(job, output_limit)
        job.task = self._supervisor.start(self._run(job), "a shell command")

    def _capture(self, job: Job, output_limit: int) -> Capture:
        def publish(text: str) -> None:
            self._journal.publish(Output(source=job.source, text=text))

        shell = self._workspace.with_output_limit(output_limit).shell
        return shell.capture(publish, job.console.screen)

    async def _wait(
        self, job: Job, until: str, timeout: float, is_enough: Callable[[], bool]
    ) -> None:
        """Also returns when the person writes, so that a long wait does not hold them up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await job.wait(until, lambda: bool(self._journal.state.queued) or is_enough())

    async def _run(self, job: Job) -> None:
        workspace = self._workspace.with_console(job.console)
        status = ExitStatus(None, "was stopped")
        try:
            status = await workspace.run(job.command, job.confinement, job.feed, job.timeout)
        except SandboxError as error:
            job.error = error
            status = ExitStatus(None, "did not run, because the sandbox could not start")
        except HaltError as error:
            job.error = error
            status = ExitStatus(None, f"did not run. {error}".removesuffix("."))
        finally:
            job.exit_status = status
            job.unread.close()
            job.wakeup.set()
            if job.id and not job.console.is_handed_over:
                self._record_end(job, status)

    def _record_end(self, job: Job, status: ExitStatus) -> None:
        if isinstance(job.error, SandboxError):
            self._journal.notify_error(str(job.error))
        ending = clean(status.description)
        self._journal.record(_ended_entry(job, ending, ok=status.code == 0))
        job.on_end()
        if self._closing:
            _tell_of_lost_job(self._journal, job.id, job.command)
        elif not job.awaited:
            command = one_line(job.command, _LONGEST_COMMAND_NAMED)
            self._journal.queue_note(note("job_ended", job=job.id, command=command, ending=ending))
        self._workspace.recorder.checkpoint_in_background()

    async def _keep(self, job: Job) -> None:
        await job.wait(until="", is_called_off=lambda: bool(job.console.group))
        if job.exit_status or job.console.descriptor is None:
            return
        journal = self._journal
        name = f"Job {job.id} ({one_line(job.command, _LONGEST_COMMAND_NAMED)})"
        file = self._workspace.shell.outputs / f"job-{job.id}.log"
        unread = journal.redactor.redact(self.read(job, self._workspace.shell.output_limit))
        try:
            keeper = hand_over(job.console, file, f"{unread}\n".lstrip("\n"))
        except OSError as error:
            journal.notify(
                f"{name} could not be kept: {error.strerror}. Start it yourself.", "error"
            )
            return
        text = f"{name} goes on, and prints to {file}. To stop it: kill {keeper}"
        if job.confinement and not job.confinement.network:
            text += (
                "\n  It is in the sandbox's own network, so its ports are closed to this machine."
            )
        journal.record(_ended_entry(job, "was left running", ok=True))
        journal.notify(text)
        journal.queue_note(note("job_kept", job=name, file=file, keeper=keeper))


@contextmanager
def _awaiting(job: Job) -> Iterator[None]:
    job.awaited = True
    try:
        yield
    finally:
        job.awaited = False


def _ended_entry(job: Job, ending: str, *, ok: bool) -> JobEnded:
    seconds = round(time.monotonic() - job.began, 3)
    code = job.exit_status.code if job.exit_status else None
    return JobEnded(job=job.id, ok=ok, ending=ending, seconds=seconds, exit_code=code)


def end_lost_jobs(journal: Journal) -> None:
    """Records the end of the jobs that a crashed engine left running in the log."""
    for id, command in sorted(journal.state.running_jobs.items()):
        journal.record(JobEnded(job=id, ok=False, ending="ended with Pilothouse", seconds=0))
        _tell_of_lost_job(journal, id, command)


def _tell_of_lost_job(journal: Journal, id: str, command: str) -> None:
    named = one_line(command, _LONGEST_COMMAND_NAMED)
    journal.queue_note(note("job_lost", job=id, command=named))
