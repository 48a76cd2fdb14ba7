"""What package managers and build tools need from the sandbox, beyond the workspace.

Their caches and work folders are writable. Their settings, plugins and installed programs are not,
since those would run later, outside the sandbox. A command cannot make a folder in the read-only
home, so a cache that is missing is made for it, but only for a tool that is there to use it.
"""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Final, NamedTuple

from pilothouse.core.base.paths import expand_home

_DEFAULT_FOLDERS: Final = {
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "CARGO_HOME": ".cargo",
    "GRADLE_USER_HOME": ".gradle",
    "GOPATH": "go",
}
"""The variables that move a tool's folder, with where that is in the home if they are not set."""
_GRADLE_FOLDERS: Final = (
    ".tmp caches daemon jdks kotlin-profile native notifications workers wrapper"
)
_CACHES: Final = {
    "": ("~/.cache", "$XDG_CACHE_HOME"),
    "uv uvx": ("$UV_CACHE_DIR",),
    "pip pip3": ("$PIP_CACHE_DIR",),
    "poetry": ("$POETRY_CACHE_DIR",),
    "npm npx": ("~/.npm", "$npm_config_cache", "$NPM_CONFIG_CACHE"),
    "pnpm": ("$XDG_DATA_HOME/pnpm/store", "$PNPM_HOME/store", "$XDG_STATE_HOME/pnpm"),
    "yarn": ("~/.yarn/berry", "$YARN_CACHE_FOLDER"),
    "bun": ("~/.bun/install/cache",),
    "cargo": ("$CARGO_HOME/registry", "$CARGO_HOME/git"),
    "go": ("$GOPATH/pkg", "$GOMODCACHE", "$GOCACHE"),
    "gradle gradlew": tuple(f"$GRADLE_USER_HOME/{name}" for name in _GRADLE_FOLDERS.split()),
    "mvn mvnw": ("~/.m2/repository", "~/.m2/wrapper"),
    "dotnet": ("~/.nuget/packages", "$NUGET_PACKAGES", "$XDG_DATA_HOME/NuGet"),
}
"""By the programs that use them. Those of no program are for all."""
_MACOS_CACHES: Final = {
    "": ("~/Library/Caches",),
    "pnpm": ("~/Library/pnpm/store",),
    "xcodebuild": ("~/Library/Developer/Xcode/DerivedData",),
}
_NO_GRADLE_DAEMON: Final = "-Dorg.gradle.daemon=false"
_RETRY_COUNTS: Final = (
    "npm_config_fetch_retries",
    "pnpm_config_fetch_retries",
    "PIP_RETRIES",
    "UV_HTTP_RETRIES",
    "CARGO_NET_RETRY",
)
"""With no network a retry cannot help, and npm's and pnpm's take over a minute."""


class Cache(NamedTuple):
    """A folder outside the workspace that tools write to."""

    path: Path
    programs: tuple[str, ...] = ()
    """The tools that use it. With none, any may."""


def expand_folder(template: str, environ: Mapping[str, str], home: Path) -> Path | None:
    """Returns the real path for `~/NAME` or `$VARIABLE/NAME`, or None if that names none."""
    pattern = Template(template)
    values = {name: _value_of(name, environ, home) for name in pattern.get_identifiers()}
    text = pattern.safe_substitute({name: value for name, value in values.items() if value})
    text = expand_home(text, home)
    return Path(os.path.realpath(text)) if text.startswith("/") else None


def _value_of(variable: str, environ: Mapping[str, str], home: Path) -> str:
    value = environ.get(variable, "")
    if not value and variable in _DEFAULT_FOLDERS:
        value = str(home / _DEFAULT_FOLDERS[variable])
    return value.partition(os.pathsep)[0] if variable == "GOPATH" else value


def temporary_folders(environ: Mapping[str, str]) -> tuple[Path, ...]:
    names = ["/tmp", "/var/tmp"]
    if folder := environ.get("TMPDIR"):
        names.append(folder)
        if sys.platform == "darwin" and Path(folder).name == "T":
            names.append(f"{Path(folder).parent}/C")  # Where clang and swift cache their modules.
    return tuple(dict.fromkeys(Path(name).resolve() for name in names))


def tool_caches(environ: Mapping[str, str], home: Path) -> tuple[Cache, ...]:
    rows = list(_CACHES.items())
    if sys.platform == "darwin":
        rows += _MACOS_CACHES.items()
    rows += _caches_in_npmrc(home)
    caches: dict[Path, Cache] = {}
    for programs, templates in rows:
        for template in templates:
            path = expand_folder(template, environ, home)
            # A variable that names the whole home must not open it.
            if path and not home.is_relative_to(path):
                caches.setdefault(path, Cache(path, tuple(programs.split())))
    return tuple(caches.values())


def make_missing_caches(
    caches: Iterable[Cache], command: str, cwd: Path, environ: Mapping[str, str]
) -> None:
    """Makes those of each tool that is installed, or that the command names."""
    words = set(re.findall(r"[\w-]+", command))
    search_path = os.pathsep.join([environ.get("PATH", os.defpath), str(cwd)])  # For `gradlew`.
    missing = [cache for cache in caches if not os.path.lexists(cache.path)]
    programs = {program for cache in missing for program in cache.programs}
    in_use = {name for name in programs if name in words or shutil.which(name, path=search_path)}
    for cache in missing:
        if not cache.programs or in_use.intersection(cache.programs):
            with suppress(OSError):
                cache.path.mkdir(parents=True, exist_ok=True)


def sandbox_variables(environ: Mapping[str, str], home: Path, *, network: bool) -> dict[str, str]:
    """Returns the variables that fit tools to the sandbox. The user's own choices stand."""
    variables = {}
    if not network:
        variables = {name: "0" for name in _RETRY_COUNTS if name not in environ}
    # `uvx` locks this folder even to run a tool once, and the real one holds installed programs.
    if tools := expand_folder("$XDG_CACHE_HOME/uv/sandboxed-tools", environ, home):
        variables["UV_TOOL_DIR"] = str(tools)
    if sys.platform == "linux" and "UV_LINK_MODE" not in environ:
        variables["UV_LINK_MODE"] = "copy"  # No hard link crosses mounts, and uv would warn of it.
    # A daemon would build for other commands too, with the files and the rights of its own.
    variables["GRADLE_OPTS"] = f"{environ.get('GRADLE_OPTS', '')} {_NO_GRADLE_DAEMON}".lstrip()
    variables["MSBUILDDISABLENODEREUSE"] = "1"
    return variables


def _caches_in_npmrc(home: Path) -> Iterator[tuple[str, tuple[str, ...]]]:
    with suppress(OSError):
        text = (home / ".npmrc").read_text(errors="replace")
        for folder in re.findall(r"(?m)^(?:cache|store-dir) *= *(\S.*?)\s*$", text):
            yield "npm pnpm", (folder,)
