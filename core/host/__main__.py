"""The engine's process. Its standard input is a socket to the client that started it."""

import gc
import os

from pilothouse.core.base.library_extras import skip_library_extras

if __name__ == "__main__":
    gc.disable()  # Until the session is open: loading makes little garbage, and many objects.
    environ = dict(os.environ)
    skip_library_extras()
    from pilothouse.core.host.process import main

    main(environ)
