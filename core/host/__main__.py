"""The engine's process. Its standard input is a socket to the client that started it."""

import gc
import os
import sys

if __name__ == "__main__":
    gc.disable()  # Until the session is open: loading makes little garbage, and many objects.
    # Without this, httpx loads a command line of its own, with Rich, wherever click is installed.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    from pilothouse.core.host.process import main

    main(dict(os.environ))
