"""Sets up the demo's project and home in a folder that is thrown away afterwards."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pilothouse.core.settings.launch import Launch


@contextmanager
def scratch_launch(environ: Mapping[str, str], *, attended: bool) -> Iterator[Launch]:
    """Yields a launch in a fresh copy of the demo's project, with none of the user's settings.

    Unless it is `attended`, nobody is there to answer, so the plan and the calls need no approval.
    """
    with tempfile.TemporaryDirectory(prefix="pilothouse-demo-") as folder:
        project = Path(folder) / "shop"
        _copy_project(project)
        # The project's checks need a Python, and ours is the one that is sure to exist.
        python_folder = Path(sys.executable).resolve().parent
        search_path = [str(python_folder), environ.get("PATH", os.defpath)]
        yield Launch(
            cwd=project,
            environ={
                "PATH": os.pathsep.join(search_path),
                "HOME": folder,
                "PILOTHOUSE_HOME": f"{folder}/home",
                "PYTHONDONTWRITEBYTECODE": "1",
                "PILOTHOUSE_KEEP_AWAKE": "0",
            },
            # The offer of a review would cover the verdict, which is what the demo leads up to.
            options={"offer_review": False} if attended else {"approval": "auto"},
            attended=attended,
            approve_plan=not attended,
        )


def _copy_project(destination: Path) -> None:
    shutil.copytree(
        Path(__file__).with_name("project"),
        destination,
        ignore=shutil.ignore_patterns("__pycache__"),
        # This leaves out the files' modes, which may be read-only where we are installed.
        copy_function=shutil.copyfile,
    )
