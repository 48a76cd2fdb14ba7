"""The system keyring: the Secret Service on Linux, and the Keychain on macOS.

Each use is a process of its own (`keyring_process.py`). The library reads the variables of its
process, which need not be the session's, and a locked keyring can block it for ever. A process gets
the session's variables, and can be ended.
"""

import asyncio
import json
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Final, Literal

from pilothouse.core.system.processes import spawn

Failure = Literal["absent", "locked", "silent", "broken"]

TIMEOUT: Final = 30.0
"""In seconds. The person may have to type their password into the desktop's dialog."""
_BUS_TIMEOUT: Final = 1.0
"""The library gives D-Bus only so many seconds to let it in, and then finds no keyring."""
_PROGRAM: Final = (sys.executable, "-P", "-m", "pilothouse.core.system.keyring_process")
_LINUX_VARIABLES: Final = ("DBUS_SESSION_BUS_ADDRESS", "PYTHON_KEYRING_BACKEND")
"""With neither, Linux has no keyring, and no process need find that out."""
_DESCRIPTIONS: Final[dict[Failure, str]] = {
    "absent": "cannot be reached from here",
    "locked": "is locked",
    "silent": "did not answer",
    "broken": "failed",
}


class KeyringError(Exception):
    """The keyring could not be used. As a string it is a sentence with no full stop."""

    def __init__(self, failure: Failure, detail: str = "") -> None:
        suffix = f" ({detail})" if detail else ""
        super().__init__(f"The system keyring {_DESCRIPTIONS[failure]}{suffix}")
        self.failure = failure


class SystemKeyring:
    """Pilothouse's secrets in the keyring that a session's variables lead to.

    Each method raises `KeyringError`.
    """

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ

    async def read(self, account: str) -> str:
        """Returns the account's secret, which is empty if it has none."""
        reply = await self._ask(action="read", account=account)
        return reply["secret"]

    async def write(self, account: str, secret: str) -> None:
        await self._ask(action="write", account=account, secret=secret)

    async def delete(self, account: str) -> None:
        await self._ask(action="delete", account=account)

    async def _ask(self, **request: str) -> dict[str, str]:
        if sys.platform == "linux" and not any(map(self._environ.get, _LINUX_VARIABLES)):
            raise KeyringError("absent")
        try:
            async with asyncio.timeout(TIMEOUT):
                reply = await self._reply_to(json.dumps(request).encode())
        except TimeoutError:
            raise KeyringError("silent") from None
        except (OSError, ValueError):
            raise KeyringError("broken") from None
        if failure := reply.get("failure"):
            raise KeyringError(failure, reply.get("detail", ""))
        return dict(reply)

    async def _reply_to(self, request: bytes) -> dict[str, Any]:
        """Asks once more if the failure may have come from a moment in which the bus was slow."""
        began = time.monotonic()
        reply = json.loads(await self._run(request))
        found_none = reply.get("failure") == "absent" and time.monotonic() - began >= _BUS_TIMEOUT
        if found_none or reply.get("detail") == "TimeoutError":
            reply = json.loads(await self._run(request))
        return dict(reply)

    async def _run(self, request: bytes) -> bytes:
        process = await spawn(
            _PROGRAM,
            cwd="/",
            env=self._environ,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        try:
            output, _ = await process.communicate(request)
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
        return output
