"""Runs a plan's checks. Only what happens here counts as proof."""

import time
from typing import Final

from pilothouse.core.protocol.live import Output
from pilothouse.core.protocol.plans import Check, CheckFinished, CheckStarted
from pilothouse.core.session.journal import Journal
from pilothouse.core.workspace.processes import Ending
from pilothouse.core.workspace.shell import Shell

DEFAULT_TIMEOUT: Final = 600.0


async def run_check(check: Check, journal: Journal, shell: Shell) -> CheckFinished:
    assert check.run is not None
    journal.record(CheckStarted(check=check.id, command=check.run))
    capture = shell.capture(lambda text: journal.publish(Output(source=check.id, text=text)))
    began, ending = time.monotonic(), Ending(None, "was interrupted")
    try:
        ending = await shell.run(check.run, capture, check.timeout or DEFAULT_TIMEOUT)
    finally:
        finished = journal.record(
            CheckFinished(
                check=check.id,
                ok=ending.code == 0,
                exit_code=ending.code,
                ending=ending.words,
                output=capture.text(),
                seconds=round(time.monotonic() - began, 3),
            )
        )
    return finished
