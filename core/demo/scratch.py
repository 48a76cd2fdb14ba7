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
    with tempfile.TemporaryDirectory(prefix="pilothouse-demo-") as folder:
        project = Path(folder) / "shop"
        skipped = shutil.ignore_patterns("__pycache__")
        source = Path(__file__).with_name("project")
        shutil.copytree(source, project, ignore=skipped, copy_function=shutil.copyfile)
        path = [str(Path(sys.executable).resolve().parent), environ.get("PATH", os.defpath)]
        yield Launch(
            cwd=project,
            environ={
                "PATH": os.pathsep.join(path),
                "HOME": folder,
                "PILOTHOUSE_HOME": f"{folder}/home",
                "PYTHONDONTWRITEBYTECODE": "1",
            },
            options={} if attended else {"approval": "auto"},
            attended=attended,
            approve_plan=not attended,
        )
