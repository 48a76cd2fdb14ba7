"""The tool that follows and stops background commands."""

from typing import Literal

from pydantic import ConfigDict, Field

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import one_line
from pilothouse.core.tools.base import Arguments, CallContext, SessionTool, ToolOutput


class JobArguments(Arguments):
    """What to do, and with which job."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    action: Literal["list", "output", "wait", "stop"]
    id: str = ""
    until: str = ""
    timeout: float = Field(600, gt=0, le=86_400, description="Seconds; default 600")


class JobTool(SessionTool[JobArguments]):
    """Acts on jobs that `bash` started, and that the guard has therefore allowed."""

    name = "job"
    effect = "session"
    arguments = JobArguments

    async def run(self, arguments: JobArguments, context: CallContext) -> ToolOutput:
        jobs = context.jobs
        if arguments.action == "list":
            lines = (f"{job.summary} {one_line(job.command, 200)}" for job in jobs.all.values())
            return ToolOutput("\n".join(lines) or "There are no jobs.")
        job = jobs.named(arguments.id)
        if arguments.action == "wait":
            await jobs.wait(job, arguments.until, arguments.timeout)
        elif arguments.action == "stop":
            await jobs.stop(job)
        output = jobs.read(job, context.output_limit)
        failed = job.exit_status is not None and job.exit_status.code != 0
        hint = context.workspace.denial_hint(job.command, job.confinement, output, failed=failed)
        if arguments.action == "wait" and failed:
            raise ToolError(f"{output}\n[{job.summary}{hint}]".lstrip("\n"))
        return ToolOutput(f"{output or '[No new output.]'}\n[{job.summary}{hint}]")
