"""Keeps libraries from loading extras that we never use. Only for processes that are our own."""

import os
import sys


def skip_library_extras() -> None:
    """Call it before they are imported, and after the session has its copy of the variables."""
    # Without this, httpx loads a command line of its own, with Rich, wherever click is installed.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    # Or pydantic reads the metadata of every installed package, in search of plugins.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"
    os.unsetenv("PYDANTIC_DISABLE_PLUGINS")  # Pydantic still sees it, and our children do not.
