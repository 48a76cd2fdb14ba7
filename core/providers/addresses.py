"""Finds the address of a provider, which decides where its key goes.

The first of these that is given counts:

1. `--base-url`, or the provider's `base_url` in the settings.
2. One of the preset's `address_variables`, read as the vendor's own client reads it.
3. The preset's address. A cloud's is filled with a region, a project or a resource, each from the
   settings, else from the environment.

What is given but unusable is an error. Passing on to the next would send a gateway's key to the
vendor. A value that is filled in cannot change the domain, and an address keeps its query.
"""

import ipaddress
import re
from collections.abc import Mapping
from contextlib import suppress
from string import Formatter
from typing import Final, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from pilothouse.core.base.errors import UserError
from pilothouse.core.settings.presets import AddressPart, Preset

_HOST_LABEL: Final = r"[A-Za-z0-9][A-Za-z0-9-]*"
PLACEHOLDER_PATTERNS: Final = {
    "region": _HOST_LABEL,
    "resource": _HOST_LABEL,
    "project": r"[A-Za-z0-9][A-Za-z0-9.:_-]*",
    "vertex_host": r"[a-z0-9.-]+\.googleapis\.com",
}
_VERTEX_HOSTS: Final = {
    "global": "aiplatform.googleapis.com",
    "us": "aiplatform.us.rep.googleapis.com",
    "eu": "aiplatform.eu.rep.googleapis.com",
}
_REQUEST_PATH: Final = r"/(chat/completions|responses|messages)$"
"""The end of a request's whole URL, which is what Azure's portal offers to copy."""
_SECRET_PARAMETER: Final = r"(?i)key|auth|token|secret|pass|sig|^code$"
_OLLAMA_PORT: Final = 11434


class Address(NamedTuple):
    """The root of a provider's API, and where it came from."""

    url: str
    variable: str | None = None
    """The environment variable that named it, if one did."""
    is_implied: bool = False
    """It would be found again without `--base-url` or a `base_url` setting."""


def find_address(
    provider: str, preset: Preset, base_url: str | None, environ: Mapping[str, str]
) -> Address:
    """Raises `UserError` for what is missing or unusable."""
    if not base_url:
        return _implied_address(provider, preset, environ)
    url = _checked(_with_azure_path(base_url.strip(), preset))
    with suppress(UserError):
        implied = _implied_address(provider, preset, environ)
        if implied.url == url:
            return implied
    return Address(url)


def known_value(part: AddressPart, preset: Preset, environ: Mapping[str, str]) -> str | None:
    """Returns a part of a cloud's address from the settings, the environment or its default."""
    in_settings: str | None = getattr(preset, part.name)
    values = [in_settings, *map(environ.get, part.variables), part.default]
    return next((value.strip() for value in values if value and value.strip()), None)


def fill_address(template: str, values: Mapping[str, str]) -> str:
    """Fills placeholders such as `{region}`. Raises `UserError` for a value that does not fit."""
    for name, value in values.items():
        if not re.fullmatch(PLACEHOLDER_PATTERNS[name], value):
            raise UserError(
                f"{value!r} is not the name of a {name}. "
                "Give the name alone, or a whole address with --base-url."
            )
    region = values.get("region", "")
    vertex_host = _VERTEX_HOSTS.get(region, f"{region}-aiplatform.googleapis.com")
    return template.format(vertex_host=vertex_host, **values)


def is_own_address(preset: Preset, url: str) -> bool:
    """Whether `url` is the preset's address, in any region, project or resource."""
    if not preset.address_parts:
        return url == preset.base_url
    pattern = ""
    for text, placeholder, _, _ in Formatter().parse(preset.base_url):
        pattern += re.escape(text)
        if placeholder:
            pattern += PLACEHOLDER_PATTERNS[placeholder]
    return bool(re.fullmatch(pattern, url))


def is_for_chat(url: str) -> bool:
    """Whether the address itself says that it takes only Chat Completions."""
    path = urlsplit(url).path
    return path.endswith("/chat/completions") or "/openai/deployments/" in path


def join(base_url: str, path: str) -> str:
    """Puts `path` before the address's query, such as `?api-version=`, and keeps both queries."""
    root, _, base_query = base_url.partition("?")
    root = re.sub(_REQUEST_PATH, "", root)
    path, _, path_query = path.partition("?")
    query = "&".join(filter(None, (base_query, path_query)))
    return f"{root}{path}?{query}" if query else root + path


def secrets_in(url: str) -> list[str]:
    """Returns the credentials before an address's host, and in its query."""
    parts = urlsplit(url)
    in_query = [
        value for name, value in parse_qsl(parts.query) if re.search(_SECRET_PARAMETER, name)
    ]
    return list(filter(None, [parts.password or parts.username, *in_query]))


def without_secrets(url: str) -> str:
    parts = urlsplit(url)
    host_and_port = parts.netloc.rpartition("@")[2]
    parameters = [
        parameter
        for parameter in parts.query.split("&")
        if not re.search(_SECRET_PARAMETER, parameter.partition("=")[0])
    ]
    return parts._replace(netloc=host_and_port, query="&".join(parameters)).geturl()


def _implied_address(provider: str, preset: Preset, environ: Mapping[str, str]) -> Address:
    for variable, path in preset.address_variables.items():
        if text := environ.get(variable, "").strip():
            root = _ollama_url(text) if variable == "OLLAMA_HOST" else text
            root = _checked(_with_azure_path(root, preset), variable)
            url = _with_path(root, _filled(path, provider, preset, environ))
            return Address(url, variable, is_implied=True)
    if not preset.base_url:
        raise UserError(f"{provider} needs an address. Add --base-url http://HOST:PORT/v1.")
    url = _checked(_filled(preset.base_url, provider, preset, environ))
    return Address(url, is_implied=True)


def _filled(template: str, provider: str, preset: Preset, environ: Mapping[str, str]) -> str:
    values: dict[str, str] = {}
    for part in preset.address_parts:
        if f"{{{part.name}}}" not in template:
            continue
        value = known_value(part, preset, environ)
        if value is None:
            raise UserError(
                f"{provider} needs a {part.name}, such as {part.example}. Set "
                f"{part.variables[0]}, or providers.{provider}.{part.name} in the settings."
            )
        values[part.name] = value
    return fill_address(template, values) if values else template


def _with_path(url: str, path: str) -> str:
    """Adds what a vendor's client adds to its variable, unless the address has that already."""
    parts = urlsplit(url)
    is_whole = "api-version=" in parts.query or re.search(_REQUEST_PATH, parts.path)
    if is_whole or parts.path.endswith(path):
        return url
    first_segment = "/" + path.split("/")[1]
    return parts._replace(path=parts.path.removesuffix(first_segment) + path).geturl()


def _with_azure_path(url: str, preset: Preset) -> str:
    """Completes the bare address of a resource, which is what Azure calls its endpoint."""
    bare = re.fullmatch(r"(https://[\w.-]+\.azure\.com)/?(?:\?(api-version=[^#]*))?", url)
    if not (bare and ".azure.com/" in preset.base_url):
        return url
    host, query = bare.groups()
    path = urlsplit(preset.base_url).path
    # The API with dated versions has no /v1.
    return f"{host}{path.removesuffix('/v1')}?{query}" if query else host + path


def _ollama_url(text: str) -> str:
    """Reads `OLLAMA_HOST`, in which the scheme, the host and the port are each optional."""
    scheme, has_scheme, rest = text.strip("\"' ").rpartition("://")
    authority, slash, path = rest.partition("/")
    with suppress(ValueError):
        authority = f"[{ipaddress.IPv6Address(authority)}]"
    port = re.search(r":[^:\]]*$", authority)
    host = authority[: port.start()] if port else authority
    # These tell the server to listen everywhere, and a proxy would not know them for this machine.
    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)
    default_port = "" if has_scheme else f":{_OLLAMA_PORT}"
    return f"{scheme or 'http'}://{host}{port[0] if port else default_port}{slash}{path}"


def _checked(url: str, variable: str | None = None) -> str:
    """Returns the address without a final slash or a fragment."""
    if not _is_http_url(url):
        # It is not repeated from a variable, where it may be a key that was set by mistake.
        subject = variable or repr(url)
        raise UserError(f"{subject} is not an address. Write it like http://127.0.0.1:8080/v1.")
    root, _, query = url.partition("#")[0].partition("?")
    root = root.rstrip("/")
    return f"{root}?{query}" if query else root


def _is_http_url(url: str) -> bool:
    if " " in url or not url.isprintable():
        return False
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:  # The port is not a number, or a bracket is not closed.
        return False
