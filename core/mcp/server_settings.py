"""What one server's settings come to: their values, their secrets, and whether OAuth applies."""

import re
from collections.abc import Mapping
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.redaction import map_strings
from pilothouse.core.settings.schema import McpServer
from pilothouse.core.settings.variables import expand_variables

_SECRET_NAME: Final = re.compile("key|auth|token|secret|password", re.IGNORECASE)


def expand_settings(settings: McpServer, environ: Mapping[str, str]) -> McpServer:
    """Returns a server's settings with their variables expanded. Raises `UserError`."""
    fields = map_strings(settings.model_dump(), lambda text: expand_variables(text, environ, "It"))
    expanded = McpServer(**fields)
    if bool(expanded.command) == bool(expanded.url):
        raise UserError("It needs either a command or a url. Give it one of them.")
    if expanded.url and not expanded.url.lower().startswith(("http://", "https://")):
        raise UserError("Its url must start with https:// or http://.")
    return expanded


def why_no_sign_in(settings: McpServer) -> str | None:
    """Returns the rest of a sentence that starts with the server's name, if it takes no OAuth."""
    if not settings.url:
        return "is a program on this machine, and takes no sign-in. Give it its key in env."
    has_password = "@" in settings.url.split("/")[2]
    if has_password or "authorization" in map(str.lower, settings.headers):
        return "has its credentials in its settings. Remove those to sign in instead."
    return None


def secrets_in(settings: McpServer) -> list[str]:
    """Returns the variables and headers that look secret, without a scheme such as `Bearer`."""
    values = settings.env | settings.headers
    if settings.oauth.client_secret:
        values["client_secret"] = settings.oauth.client_secret
    return [value.rpartition(" ")[2] for name, value in values.items() if _SECRET_NAME.search(name)]
