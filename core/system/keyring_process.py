"""Does one thing with the system keyring, and ends. `system_keyring.py` starts it.

The request is a JSON object on standard input, and the reply one on standard output. A key is never
an argument, which any user of the machine could read.
"""

import json
import sys
from typing import Final

SERVICE: Final = "pilothouse"


def _reply_to(request: dict[str, str]) -> dict[str, str]:
    import keyring
    from keyring.errors import KeyringLocked

    account = request["account"]
    try:
        backend = keyring.get_keyring()
        # The backends below 1 keep nothing, or keep it in the clear.
        if backend.priority < 1:
            return {"failure": "absent"}
        if request["action"] == "read":
            return {"secret": backend.get_password(SERVICE, account) or ""}
        if request["action"] == "write":
            backend.set_password(SERVICE, account, request["secret"])
        elif backend.get_password(SERVICE, account) is not None:
            backend.delete_password(SERVICE, account)
    except KeyringLocked:
        return {"failure": "locked"}
    except Exception as error:  # noqa: BLE001  Each backend has its own.
        # Only the type, because a backend's message might quote the secret.
        return {"failure": "broken", "detail": type(error).__name__}
    return {}


if __name__ == "__main__":
    print(json.dumps(_reply_to(json.load(sys.stdin))))
