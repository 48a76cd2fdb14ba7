"""Leaves a running program to a keeper, so that it outlives Pilothouse."""

import os
import signal
import subprocess
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import make_private
from pilothouse.core.system.console import PYTHON, Console
from pilothouse.core.system.watchdog import MARK

# It is read now, because Pilothouse may be installed in the workspace, where a command writes.
_SCRIPT: Final = Path(__file__).with_name("keeper_script.py").read_text("utf-8")


def hand_over(console: Console, output_file: Path, output_so_far: str) -> int:
    """Starts the keeper and returns its pid. Raises `OSError`.

    The caller then cancels the program's run, which leaves the program alone.
    """
    assert console.may_outlive_us and console.descriptor is not None
    make_private(output_file.parent)
    file = os.open(output_file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    # The keeper inherits this, so a request to stop waits until it is ready to act on it.
    usual_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    try:
        os.write(file, output_so_far.encode())
        keeper = subprocess.Popen(
            [PYTHON, "-I", "-S", "-c", _SCRIPT, str(console.group), f"{MARK}={console.mark}"],
            env={},
            stdin=console.descriptor,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, usual_mask)
        os.close(file)
    console.is_handed_over = True
    return keeper.pid
