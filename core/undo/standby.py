"""Takes a transaction back at once if the process that writes it is killed.

A small shell, in a session of its own, reads a pipe from that process. If the pipe closes before
the word `closed` has come, the shell becomes this module, which does what the next session in the
tree would do (`recovery.py`). Only what ends the shell too, such as a power cut, is left to that.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

from pilothouse.core.system.checkpoint_store import CheckpointStore
from pilothouse.core.system.processes import python_variables
from pilothouse.core.undo.recovery import recover_landing

_SCRIPT: Final = 'read -r word; [ "$word" = closed ] || exec "$@"'
_SHELL: Final = ("/bin/sh", "-c", _SCRIPT, "pilothouse-standby")
_RECOVERY: Final = (sys.executable, "-P", "-m", "pilothouse.core.undo.standby")


@contextmanager
def standing_by(store: CheckpointStore, sessions: Path, id: str, lock: int) -> Iterator[None]:
    """Covers the landing's transaction with this id. A shell that cannot start fails nothing.

    The shell shares the open file `lock`, so whoever waits for that waits for the taking back too.
    """
    shell = None
    with suppress(OSError):
        shell = subprocess.Popen(
            [*_SHELL, *_RECOVERY, store.root, store.folder.parent, sessions, id],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=python_variables(os.environ),
            cwd="/",
            pass_fds=[lock],
            start_new_session=True,
        )
    try:
        yield
    finally:
        if shell:
            shell.communicate(b"closed\n")


def main(root: str, stores: str, sessions: str, id: str) -> None:
    recover_landing(CheckpointStore(Path(root), Path(stores), os.environ), Path(sessions), id)


if __name__ == "__main__":
    main(*sys.argv[1:])
