"""The tool that runs a shell command, in the foreground or as a job."""

from functools import partial
from typing import Final

from pydantic import Field

from pilothouse.core.base.text import clean, one_line
from pilothouse.core.checks.shown_tests import tests_shown
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.protocol.plans import Access
from pilothouse.core.protocol.safety import Committed
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.safety.shell_syntax import leaves_something_running
from pilothouse.core.system.repository import commits_since, reflog_size
from pilothouse.core.tools.base import Arguments, CallContext, Effect, Tool, ToolOutput
from pilothouse.core.tools.command_sightings import CommandSightings
from pilothouse.core.workspace.job import Job
from pilothouse.core.workspace.permissions import RunCommand

DEFAULT_TIMEOUT: Final = 120.0
"""After so long, a command that was given no timeout goes on as a job."""


class BashArguments(Arguments):
    """A command, and how to run it."""

    command: str = Field(min_length=1)
    timeout: float | None = Field(None, gt=0, le=86_400, description="Seconds until killed")
    background: bool = False
    access: Access | None = None


class Bash(Tool[BashArguments]):
    """Runs a command as the guard confined it, and records what it changed and committed."""

    name = "bash"
    effect = "change"
    arguments = BashArguments

    def effect_of(self, arguments: BashArguments) -> Effect:
        if not analyse(arguments.command).reads_only:
            return "change"
        if arguments.background or arguments.access:
            return "session"
        return "none"

    async def can_run_read_only(self, arguments: BashArguments, context: CallContext) -> bool:
        return arguments.access != "full" and await context.workspace.sandbox.ready()

    def permission(self, arguments: BashArguments, context: CallContext) -> RunCommand:
        return RunCommand(arguments.command, arguments.access)

    async def run(self, arguments: BashArguments, context: CallContext) -> ToolOutput:
        confinement = context.grant.confinement
        may_write = confinement.writes if confinement else not analyse(arguments.command).reads_only
        sightings = CommandSightings(arguments.command, context.files)
        record_commits = partial(_record_commits, context, reflog_size(context.files.root))
        # The checkpoint at the end of this block must see a new job in the log.
        async with context.workspace.recording(arguments.command, may_write=may_write):
            job = await _start(arguments, context)
        if may_write:
            record_commits()
            # A server runs for hours, and what is committed meanwhile is not its work.
            if any(part.program == "git" for part in analyse(job.command).parts):
                job.on_end = record_commits

        if arguments.background:
            warning = _warning_of_children(job)
            return ToolOutput(f"Started job {job.id}. Follow it with the job tool.{warning}")
        if job.id:
            return _result_of_moving(job, context)
        return await sightings.added_to(_result_of_ending(job, context))


async def _start(arguments: BashArguments, context: CallContext) -> Job:
    """Returns once the command has ended, or is a job."""
    jobs = context.jobs
    terms = arguments.command, context.grant.confinement, arguments.timeout, context.output_limit
    if arguments.background:
        return jobs.start(*terms)
    job = jobs.start_in_foreground(*terms, context.call.id)
    context.output_so_far = job.unread.text
    await jobs.follow(job, DEFAULT_TIMEOUT)
    return job


def _result_of_ending(job: Job, context: CallContext) -> ToolOutput:
    status = job.exit_status
    assert status is not None
    output = job.unread.text()
    warning = _warning_of_children(job)
    failed = status.code != 0
    tests = tests_shown(job.command, output)
    hint = context.workspace.denial_hint(job.command, job.confinement, output, failed=failed)
    if not failed:
        text = f"{output}\n[{hint.strip()}]" if hint else output
        return ToolOutput(f"{text or '[No output.]'}{warning}", exit_code=0, tests=tests)
    text = f"{output}{warning}\n[The command {status.description}.{hint}]".lstrip("\n")
    return ToolOutput(text, ok=False, exit_code=status.code, tests=tests)


def _result_of_moving(job: Job, context: CallContext) -> ToolOutput:
    cause = f"The command is still running after {DEFAULT_TIMEOUT:g} s"
    if job.moved_by_person:
        cause = "The person sent the command to the background"
    output = context.jobs.read(job, context.output_limit)
    text = f"{output}\n[{prompt('notes/job_moved', cause=cause, job=job.id)}]"
    return ToolOutput(text.lstrip("\n"), job=job.id)


def _warning_of_children(job: Job) -> str:
    left_a_daemon = job.exit_status is not None and job.exit_status.left_a_daemon
    if left_a_daemon or leaves_something_running(job.command):
        return f"\n[{prompt('notes/children_end')}]"
    return ""


def _record_commits(context: CallContext, reflog_before: int) -> None:
    for commit, subject in commits_since(context.files.root, reflog_before):
        if not any(known.startswith(commit) for known in context.journal.state.facts.commits):
            committed = Committed(commit=commit, subject=one_line(clean(subject), 200))
            context.journal.record(committed)
