"""Decides which session a client opens, and under which options."""

from pathlib import Path

from pilothouse.core.protocol.live import Ready
from pilothouse.core.settings.launch import Launch


def next_launch(launch: Launch, ready: Ready) -> Launch:
    """Returns the launch for a session that follows the one that sent `ready`.

    It inherits the folder, the trust and the options that still apply. What was meant for the
    first session alone, such as a plan file or its approval in advance, is left behind.
    """
    return Launch(
        cwd=Path(ready.cwd),
        environ=launch.environ,
        options=ready.options,
        trust=ready.trust,
        debug=launch.debug,
    )
