"""The tool that runs a shell command, in the foreground or as a job."""

from contextlib import closing
from typing import Final

from pydantic import Field

from pilothouse.core.base.text import clean, one_line
from pilothouse.core.protocol.live import Output
from pilothouse.core.protocol.plans import Access
from pilothouse.core.protocol.safety import Committed
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.system.processes import ExitStatus
from pilothouse.core.system.repository import commits_since, reflog_size
from pilothouse.core.tools.base import Arguments, CallContext, Effect, Tool, ToolOutput
from pilothouse.core.tools.command_sightings import CommandSightings
from pilothouse.core.workspace.permissions import RunCommand

DEFAULT_TIMEOUT: Final = 120.0


class BashArguments(Arguments):
    """A command, and how to run it."""

    command: str = Field(min_length=1)
    timeout: float | None = Field(None, gt=0, le=86_400, description="Seconds; default 120")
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
        root = context.files.root
        reflog_before = reflog_size(root)
        sightings = CommandSightings(arguments.command, context.files)
        async with context.workspace.recording(arguments.command, may_write=may_write):
            if arguments.background:
                return _start_job(arguments, context)
            status = await _run_to_its_end(arguments, context)
        if may_write:
            for commit, subject in commits_since(root, reflog_before):
                committed = Committed(commit=commit, subject=one_line(clean(subject), 200))
                context.journal.record(committed)

        output = context.output_so_far()
        failed = status.code != 0
        hint = context.workspace.denial_hint(arguments.command, confinement, output, failed=failed)
        if not failed:
            text = f"{output}\n[{hint.strip()}]" if hint else output
            return await sightings.added_to(ToolOutput(text or "[No output.]", exit_code=0))
        text = f"{output}\n[The command {status.description}.{hint}]".lstrip("\n")
        return await sightings.added_to(ToolOutput(text, ok=False, exit_code=status.code))


def _start_job(arguments: BashArguments, context: CallContext) -> ToolOutput:
    job = context.jobs.start(
        arguments.command, context.grant.confinement, arguments.timeout, context.output_limit
    )
    return ToolOutput(f"Started job {job.id}. Follow it with the job tool.")


async def _run_to_its_end(arguments: BashArguments, context: CallContext) -> ExitStatus:
    def publish(text: str) -> None:
        context.journal.publish(Output(source=context.call.id, text=text))

    timeout = arguments.timeout or DEFAULT_TIMEOUT
    with closing(context.shell.capture(publish)) as capture:
        context.output_so_far = capture.text
        return await context.workspace.run(
            arguments.command, context.grant.confinement, capture.feed, timeout
        )
