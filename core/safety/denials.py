"""Tells the model when a failure looks like the sandbox's doing, and what to ask for."""

import re
from typing import Final

from pilothouse.core.safety.layout import Confinement

_WRITE_ERRORS: Final = re.compile(
    r"Read-only file system|EROFS|Operation not permitted|resource busy"
)
_NETWORK_ERRORS: Final = re.compile(
    r"Could not resolve|name resolution|Network is unreachable|Name or service not known"
    r"|ENETUNREACH|EAI_AGAIN|ENOTFOUND|ECONNREFUSED|Connection refused"
    r"|(Failed|Couldn't|Unable) to connect"
    r"|dns error|no such host|nodename nor servname",
    re.IGNORECASE,
)
_CREDENTIAL_ERRORS: Final = re.compile(
    r"publickey|Host key verification|could not read Username|gpg failed|locate credentials"
    r"|Docker daemon|docker\.sock|no new privileges"
)


def denial_hint(output: str, confinement: Confinement | None, *, agent_mode: bool) -> str:
    """Returns advice to append to a failed command's result, with a space before it, or ""."""
    if confinement is None:
        return ""
    hint = _hint_for(output, confinement, agent_mode=agent_mode)
    return f" {hint}" if hint else ""


def _hint_for(output: str, confinement: Confinement, *, agent_mode: bool) -> str | None:
    if _CREDENTIAL_ERRORS.search(output):
        return 'The sandbox hides credentials and sockets. If it needs them, set access to "full".'
    if _WRITE_ERRORS.search(output):
        if not agent_mode:
            return "The workspace is read-only in this mode. To change it, use switch_mode."
        if ".git/" in output and not confinement.git:
            return (
                "The sandbox closes .git. Run git add, commit or switch in a call of their own; "
                'for other git commands set access to "full".'
            )
        return 'The sandbox blocked a write. If it is needed, set access to "full".'
    if _NETWORK_ERRORS.search(output) and not confinement.network:
        return (
            "The sandbox has no network, and only a loopback of its own. "
            'To reach anything else, set access to "network".'
        )
    return None
