"""Tells what a tool can make again from what a person made: dependencies, builds and caches.

A name is only a hint, since `build` may hold source code. So ask only about what git ignores, or
about what a tool has just made.
"""

import os
from pathlib import Path
from typing import Final

# `env` is not here, because it holds settings as often as a virtualenv. A virtualenv has a mark.
_DEPENDENCY_FOLDERS: Final = """
    node_modules bower_components jspm_packages .pnpm-store .yarn .npm site-packages venv .venv
    __pypackages__ .eggs .tox .nox .pixi .direnv vendor Pods Carthage .terraform elm-stuff
"""
_OWN_INSTALLS: Final = (".tox", ".nox", ".eggs", ".npm")
"""Their tools fill these by themselves, and may put a copy of the project's own code there."""
_BUILD_FOLDERS: Final = """
    build _build .build dist dist-newstyle out target obj coverage htmlcov .nyc_output _site
    .next .nuxt .output .svelte-kit .astro .angular .docusaurus .expo .dart_tool .stack-work
    DerivedData CMakeFiles zig-out storybook-static
"""
_CACHE_FOLDERS: Final = "__pycache__ cache .cache .hypothesis .gradle .turbo .vite .nx .ccache"
_FOLDERS: Final = frozenset(f"{_DEPENDENCY_FOLDERS} {_BUILD_FOLDERS} {_CACHE_FOLDERS}".split())
_FOLDER_PREFIXES: Final = ("cmake-build-",)
_FOLDER_SUFFIXES: Final = ("_cache", "-cache", ".egg-info")
_FOLDER_MARKS: Final = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "CMakeCache.txt")
"""A tool leaves one of these in a folder that it made, whatever that is called."""
_FILES: Final = frozenset({".DS_Store", "Thumbs.db", ".coverage", ".eslintcache"})
_FILE_SUFFIXES: Final = (".pyc", ".pyo", ".o", ".class", ".tsbuildinfo")


def is_generated_name(folder_name: str) -> bool:
    """Whether a folder with this name usually holds dependencies, a build or a cache."""
    return (
        folder_name in _FOLDERS
        or folder_name.startswith(_FOLDER_PREFIXES)
        or folder_name.endswith(_FOLDER_SUFFIXES)
    )


def is_generated_folder(folder: Path) -> bool:
    """Whether a folder holds dependencies, a build or a cache, by its name or by a mark in it."""
    if is_generated_name(folder.name):
        return True
    return any(os.path.lexists(f"{folder}/{mark}") for mark in _FOLDER_MARKS)


def holds_dependencies(folder: Path) -> bool:
    """Whether a folder holds packages that the project's code loads."""
    if folder.name in _OWN_INSTALLS:
        return False
    if folder.name in _DEPENDENCY_FOLDERS.split() or folder.name.endswith(".egg-info"):
        return True
    if folder.parent.name in ("vendor", ".yarn", ".pixi"):  # Whose other parts are tracked.
        return True
    return any(os.path.lexists(f"{folder}/{mark}") for mark in ("pyvenv.cfg", "conda-meta"))


def is_generated_file(name: str) -> bool:
    """Whether a file with this name is a compiler's output or a tool's cache."""
    return name in _FILES or name.endswith(_FILE_SUFFIXES)
