"""Sets up the debug log of a process that is our own: the command line's or an engine's."""

import logging
import platform
import sys
from collections.abc import Mapping

from pilothouse.core.base.debug_log import capture_libraries, open_debug_log
from pilothouse.core.base.redaction import Redactor, known_secrets
from pilothouse.core.settings.home import Home

logger = logging.getLogger(__name__)


def open_process_log(environ: Mapping[str, str], *, debug: bool = False) -> None:
    """Sends our records and the libraries' to the home's debug log. The first call decides."""
    open_debug_log(Home.find(environ).debug_log, Redactor(known_secrets(environ)), debug=debug)
    capture_libraries()
    if debug:
        from importlib.metadata import version  # It is slow to load.

        python = platform.python_version()
        logger.debug("Pilothouse %s, Python %s, %s", version("pilothouse"), python, sys.platform)
