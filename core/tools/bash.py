from contextlib import closing, nullcontext
from typing import Final

from pydantic import Field

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import clean, one_line
from pilothouse.core.protocol.live import Output
from pilothouse.core.protocol.plans import Access
from pilothouse.core.protocol.safety import Committed
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.safety.denials import denial_hint
from pilothouse.core.system.repository import commits_since, reflog_size
from pilothouse.core.tools.base import Arguments, CallContext, Effect, Tool, ToolOutput

TIMEOUT: Final = 120.0


class BashArguments(Arguments):
    command: str = Field(min_length=1)
    timeout: float | None = Field(None, gt=0, le=86_400, description="Seconds; default 120")
    background: bool = False
    access: Access | None = None


class Bash(Tool[BashArguments]):
    name, effect, arguments = "bash", "change", BashArguments

    def effect_of(self, arguments: BashArguments) -> Effect:
        if not analyse(arguments.command).reads_only:
            return "change"
        return "session" if arguments.background or arguments.access else "none"

    async def is_contained(self, arguments: BashArguments, context: CallContext) -> bool:
        return arguments.access != "full" and await context.workspace.sandbox.ready()

    async def run(self, arguments: BashArguments, context: CallContext) -> ToolOutput:
        command, workspace, journal = arguments.command, context.workspace, context.journal
        confinement = await context.guard.permit_command(
            context.asking, command, arguments.access, read_only=context.read_only
        )
        writes = confinement.writes if confinement else not analyse(command).reads_only
        capture = context.shell.capture(
            lambda text: journal.publish(Output(source=context.asking.id, text=text))
        )
        context.output_so_far, reflog = capture.text, reflog_size(workspace.files.root)
        async with workspace.recorder.command(command) if writes else nullcontext():
            if arguments.background:
                job = context.jobs.start(
                    command, confinement, arguments.timeout, context.shell.output_limit
                )
                return ToolOutput(f"Started job {job.id}. Follow it with the job tool.")
            with closing(capture):
                timeout = arguments.timeout or TIMEOUT
                ending = await workspace.run(command, confinement, capture.feed, timeout)
        for commit, subject in commits_since(workspace.files.root, reflog) if writes else ():
            journal.record(Committed(commit=commit, subject=one_line(clean(subject), 200)))
        output = capture.text()
        if ending.code == 0:
            return ToolOutput(output or "[No output.]")
        hint = denial_hint(output, confinement, agent_mode=journal.state.mode == "agent")
        raise ToolError(f"{output}\n[The command {ending.description}.{hint}]".lstrip("\n"))
