"""Tells whether this machine has the programs that a command starts, without running it."""

import re
import shlex
import shutil
from contextlib import suppress
from typing import Final

from pilothouse.core.base.errors import SandboxError
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.safety.layout import Confinement
from pilothouse.core.workspace.workspace import Workspace

_BUILTINS: Final = ": [ command echo exec exit export popd set test time true ulimit umask unset"
_MAY_CHANGE_THE_PATH: Final = r"PATH=|(^|[;&|(]\s*)(source|\.|eval) "
_FIND_PYTEST: Final = "import importlib.util as u, sys; sys.exit(0 if u.find_spec('pytest') else 3)"
_NO_PYTEST: Final = 3
_PROBE_TIMEOUT: Final = 5.0


async def lacks_a_program(command: str, workspace: Workspace) -> bool:
    """Whether a program, or the pytest of `python -m pytest`, is missing. In doubt, it is not."""
    if re.search(_MAY_CHANGE_THE_PATH, command):
        return False
    folder = workspace.shell.cwd
    last_run: list[str] = []
    for part in analyse(command).parts:
        words = [word.text for word in part.written]
        # A launcher, such as `uv run`, finds the program after it in its own way.
        is_launched = last_run[-len(words) :] == words
        if not words or is_launched or part.written[0].varies or words[0] in _BUILTINS.split():
            continue
        name = words[0]
        if name in ("cd", "pushd"):
            folder /= words[-1]
            continue
        if "/" in name and (last_run or name.startswith("~")):
            continue  # An earlier part may make it.
        program = shutil.which(str(folder / name)) if "/" in name else workspace.shell.which(name)
        if program is None:
            return True
        runs_pytest = part.program.startswith("python") and words[1:3] == ["-m", "pytest"]
        if runs_pytest and await _lacks_pytest(program, workspace):
            return True
        if not part.only_wraps:
            last_run = words
    return False


async def _lacks_pytest(python: str, workspace: Workspace) -> bool:
    """The project's Python runs the project's code as it starts, so this needs the sandbox."""
    probe = shlex.join([python, "-c", _FIND_PYTEST])
    if await workspace.sandbox.ready():
        with suppress(SandboxError):
            status = await workspace.run(probe, Confinement(), lambda _: None, _PROBE_TIMEOUT)
            return status.code == _NO_PYTEST
    return False
