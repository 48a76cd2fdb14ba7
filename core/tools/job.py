"""The tool that follows, types into and stops background commands."""

from typing import Final, Literal

from pydantic import ConfigDict, Field

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import one_line
from pilothouse.core.tools.base import Arguments, CallContext, Effect, Tool, ToolOutput
from pilothouse.core.workspace import typed_input
from pilothouse.core.workspace.job import Job
from pilothouse.core.workspace.permissions import TypeIntoJob

_ANSWER_TIMEOUT: Final = 10.0
"""How long a write waits for a program that keeps printing, unless it is told what to wait for."""


class JobArguments(Arguments):
    """What to do, and with which job."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    action: Literal["list", "output", "wait", "write", "stop"]
    id: str = ""
    text: str = ""
    until: str = ""
    timeout: float = Field(600, gt=0, le=86_400, description="Seconds; default 600")


class JobTool(Tool[JobArguments]):
    """Acts on jobs that `bash` started.

    A write can do all that its job can, so it passes the gates and the guard as a command does.
    """

    name = "job"
    effect = "change"
    arguments = JobArguments

    def effect_of(self, arguments: JobArguments) -> Effect:
        return "change" if _gives_input(arguments) else "session"

    async def can_run_read_only(self, arguments: JobArguments, context: CallContext) -> bool:
        if not _gives_input(arguments):
            return False
        confinement = context.jobs.named(arguments.id).confinement
        return confinement is not None and not confinement.writes

    def permission(self, arguments: JobArguments, context: CallContext) -> TypeIntoJob | None:
        if not _gives_input(arguments):
            return None
        job = context.jobs.named(arguments.id)
        job.require_input()
        if not arguments.text:
            raise ToolError("A write needs `text`. A line feed alone presses Enter.")
        typed = job.unfinished_input + typed_input.normalised(arguments.text)
        return TypeIntoJob(
            job.command,
            job.confinement,
            typed_input.as_command(typed),
            typed_input.has_editing_keys(typed),
            job.console.folder,
        )

    async def run(self, arguments: JobArguments, context: CallContext) -> ToolOutput:
        jobs = context.jobs
        if arguments.action == "list":
            lines = (f"{job.summary} {one_line(job.command, 200)}" for job in jobs.all.values())
            return ToolOutput("\n".join(lines) or "There are no jobs.")
        job = jobs.named(arguments.id)
        if arguments.action == "wait":
            await jobs.wait(job, arguments.until, arguments.timeout)
        elif arguments.action == "write":
            await _write(job, arguments, context)
        elif arguments.action == "stop":
            await jobs.stop(job)
        output = jobs.read(job, context.output_limit)
        failed = job.exit_status is not None and job.exit_status.code != 0
        hint = context.workspace.denial_hint(job.command, job.confinement, output, failed=failed)
        if arguments.action == "wait" and failed:
            raise ToolError(f"{output}\n[{job.summary}{hint}]".lstrip("\n"))
        status = job.summary + hint
        if arguments.action == "write" and _awaits_enter(job):
            status += " Enter was not pressed: write a line feed for that."
        return ToolOutput(f"{output or '[No new output.]'}\n[{status}]")


def _gives_input(arguments: JobArguments) -> bool:
    """Ctrl+C alone is as harmless as stopping the job."""
    is_interrupt = typed_input.normalised(arguments.text) == typed_input.INTERRUPT
    return arguments.action == "write" and not is_interrupt


def _awaits_enter(job: Job) -> bool:
    line = job.unfinished_input
    return bool(line) and line.isprintable() and not job.exit_status


async def _write(job: Job, arguments: JobArguments, context: CallContext) -> None:
    text = typed_input.normalised(arguments.text)
    is_patient = arguments.until or "timeout" in arguments.model_fields_set
    timeout = arguments.timeout if is_patient else _ANSWER_TIMEOUT
    may_write = job.confinement is None or job.confinement.writes
    # Any program may be behind the job's, so the record takes both as run.
    command = f"{job.command}\n{job.unfinished_input}{text}"
    async with context.workspace.recording(command, may_write=may_write):
        await context.jobs.write(job, text, arguments.until, timeout)
