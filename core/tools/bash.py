from pydantic import Field

from pilothouse.core.errors import ToolError
from pilothouse.core.protocol.live import Output
from pilothouse.core.safety.permissions import CommandRun
from pilothouse.core.tools.base import Arguments, CallContext, Done, Tool


class BashArguments(Arguments):
    command: str = Field(min_length=1)
    timeout: float = Field(120, gt=0, le=86_400, description="Seconds; default 120")


class Bash(Tool[BashArguments]):
    name, effect, arguments = "bash", "change", BashArguments

    async def run(self, arguments: BashArguments, context: CallContext) -> Done:
        await context.permit(CommandRun(arguments.command))
        capture = context.shell.capture(
            lambda text: context.journal.publish(Output(source=context.call_id, text=text))
        )
        context.output_so_far = capture.text
        ending = await context.shell.run(arguments.command, capture, arguments.timeout)
        if ending.code != 0:
            raise ToolError(f"{capture.text()}\n[The command {ending.words}.]".lstrip("\n"))
        return Done(capture.text() or "[No output.]")
