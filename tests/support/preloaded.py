"""Starts the `pilothouse` program, or an engine, in a fork of a process that has imported it.

Imports are most of what a short command costs. A start whose variables Python itself would read,
such as `PYTHONPATH`, is an ordinary one from nothing.
"""

import pkgutil
import re
import runpy
import subprocess
import sys
import types
from importlib import import_module
from pathlib import Path

from pilothouse.core.base.library_extras import skip_library_extras
from support import forks
from support.time_limits import lift_short_limits

PROGRAM = str(Path(sys.executable).with_name("pilothouse"))
_ENGINE = [sys.executable, "-P", "-m", "pilothouse.core.host"]
_PACKAGES = (
    *("agents", "checks", "client", "engine", "host", "lint", "loop", "proof", "protocol"),
    *("providers", "safety", "system", "workspace"),
)
"""The parts of `pilothouse.core` that are loaded whole."""
# Not Textual, which reads variables that the program sets before importing it.
_MODULES = (
    "pilothouse.tui.cli.main",
    "pilothouse.tui.cli.run",
    "httpcore",
    "anyio._backends._asyncio",
    "concurrent.futures.thread",
    "ctypes",
    "tree_sitter",
    "tree_sitter_bash",
    "rich.markdown",
    "rich.traceback",
)
_READ_AT_START = re.compile("LANG|LC_|LD_|PYTHON[A-Z]|TZ")
"""The variables that start like this matter before any of our code runs."""
_OPTIONS = {"stdin", "stdout", "stderr", "cwd", "env", "start_new_session", "text"}
_FORKER = "support.preloaded"


def popen(argv, **options):
    """Does what `subprocess.Popen` does, with a fork if that comes to the same."""
    environ = options["env"]
    early = {name: environ[name] for name in environ if _READ_AT_START.match(name)}
    if early == forks.LOCALE and options.keys() <= _OPTIONS and Path(options["cwd"]).is_dir():
        forks.start_forker(_FORKER)
        return forks.Fork(forks.address_of(_FORKER), argv, **options)
    return subprocess.Popen(argv, **options)


def subprocess_that_forks():
    """Returns a stand-in for the `subprocess` module, for the code that starts engines."""
    return types.SimpleNamespace(Popen=popen, DEVNULL=subprocess.DEVNULL)


def _load():
    skip_library_extras()
    for package in _PACKAGES:
        parent = import_module(f"pilothouse.core.{package}")
        for module in pkgutil.walk_packages(parent.__path__, f"{parent.__name__}."):
            if not module.name.endswith("__main__"):
                import_module(module.name)
    for name in _MODULES:
        import_module(name)
    lift_short_limits()
    import_module("pilothouse.core.client.spawn").subprocess = subprocess_that_forks()

    from pilothouse.core.protocol.base import Frozen
    from pilothouse.core.providers.profiles.families import family_profile
    from pilothouse.core.tools.base import Arguments
    from pilothouse.core.tools.schemas import schema_for_model

    for model in _subclasses(Frozen):
        model.model_rebuild()
    for arguments in _subclasses(Arguments):
        schema_for_model(arguments)
    family_profile("mock", is_hosted=True)  # It compiles the pattern of every family.


def _subclasses(base):
    for subclass in base.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def _run(argv):
    if argv == _ENGINE:
        runpy.run_module(argv[-1], run_name="__main__")
        return 0
    return import_module("pilothouse.tui.cli.main").main()


if __name__ == "__main__":
    forks.serve(_load, _run)
