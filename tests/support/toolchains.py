"""The real test runners of other languages, for tests that run them on a scratch project.

`scripts/toolchains` installs them. Each function here skips the test if its runner is missing, and
returns the variables that it needs under a scratch home and with no network:

    bench.environ |= toolchains.go()
    bench.environ |= toolchains.jest(bench.root)

In a sandbox go cannot write to its shared cache, so give it a folder that it can write to.
"""

import atexit
import os
import shlex
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path

from support.bench import lacks

# These are read at import, before a test's environment is cleaned.
_HOME = Path.home()
_RUSTUP_HOME = os.environ.get("RUSTUP_HOME", str(_HOME / ".rustup"))
FOLDER = Path(os.environ.get("PILOTHOUSE_TEST_TOOLCHAINS", _HOME / ".cache/pilothouse-toolchains"))
_INHERITED_PATH = os.environ.get("PATH", os.defpath)
_PYTEST = str(Path(sys.executable).with_name("pytest"))
_NODE_MODULES = FOLDER / "npm/node_modules"


@cache
def _path():
    """Returns the same for every runner, so that their variables can be merged."""
    # A session takes our own virtualenv off the PATH, so these scripts stand in for it.
    launchers = Path(tempfile.mkdtemp(prefix="launchers-"))
    atexit.register(shutil.rmtree, launchers, ignore_errors=True)
    python = shlex.quote(sys.executable)
    for name, command in {"python": python, "pytest": shlex.quote(_PYTEST)}.items():
        (launchers / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (launchers / name).chmod(0o755)
    installed = [str(FOLDER / program / "bin") for program in ("go", "node", "cargo")]
    return os.pathsep.join([str(launchers), _INHERITED_PATH, *installed])


def _find(program):
    if not shutil.which(program, path=_path()):
        lacks(f"There is no {program}. Run scripts/toolchains.")
    return {"PATH": _path()}


def python():
    """Returns the variables with which `python` and `pytest` are those that run this suite."""
    # Our own plugins would double the time that pytest takes to start.
    return {"PATH": _path(), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


def node():
    """Returns the variables for `node --test`, `npm` and `npx`."""
    return _find("node") | {"npm_config_offline": "true", "npm_config_update_notifier": "false"}


def jest(project):
    """Gives the project a `node_modules` with jest, and returns the variables for it."""
    return _link_package(project, "jest")


def vitest(project):
    """Gives the project a `node_modules` with vitest, and returns the variables for it."""
    return _link_package(project, "vitest")


def eslint(project):
    """Gives the project a `node_modules` with eslint, and returns the variables for it."""
    return _link_package(project, "eslint")


def _link_package(project, name):
    """The folder is the project's own, since vitest writes a cache in it."""
    variables = node()
    if not (_NODE_MODULES / name).is_dir():
        lacks(f"There is no {name}. Run scripts/toolchains.")
    (project / "node_modules/.bin").mkdir(parents=True, exist_ok=True)
    for path in (name, f".bin/{name}"):
        link = project / "node_modules" / path
        if not link.is_symlink():
            link.symlink_to(_NODE_MODULES / path)
    return variables


def go(writable=None):
    """Returns the variables for `go test`.

    With an empty cache, go takes many seconds to compile its standard library. So tests share one,
    or start from a copy of it in the folder `writable`.
    """
    variables = _find("go")
    cache = FOLDER / "go-cache"
    if writable:
        cache = _copy_go_cache(cache, writable / "go-cache")
    return variables | {
        "GOCACHE": str(cache),
        "GOPROXY": "off",
        "GOTOOLCHAIN": "local",
        "CGO_ENABLED": "0",
    }


def _copy_go_cache(shared, copy):
    if shared.is_dir() and not copy.exists():
        # Go rewrites the files that are left out.
        ignored = shutil.ignore_patterns("*.txt")
        shutil.copytree(shared, copy, copy_function=os.symlink, ignore=ignored)
    return copy


def cargo():
    """Returns the variables for `cargo test`, on a crate with no dependencies."""
    return _find("cargo") | {"RUSTUP_HOME": _RUSTUP_HOME, "CARGO_NET_OFFLINE": "true"}


def mcp_server(name):
    """Returns the settings of one of MCP's reference servers, which needs `node()`."""
    program = _NODE_MODULES / f"@modelcontextprotocol/server-{name}/dist/index.js"
    if not program.exists():
        lacks(f"There is no MCP server {name}. Run scripts/toolchains.")
    return {"command": "node", "args": [str(program)]}
