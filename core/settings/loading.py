"""Reads each layer of settings, and names the place of any fault."""

import difflib
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final, get_args

from pydantic import ValidationError

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.base.text import clean
from pilothouse.core.settings.foreign import claude_restrictions, servers_in
from pilothouse.core.settings.home import Home, user_home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.presets import PRESETS
from pilothouse.core.settings.reading import read_plain, read_text
from pilothouse.core.settings.schema import VERSION, Section, Settings
from pilothouse.core.settings.trust import digest_of, trusted_digest

PROJECT_SETTINGS: Final = ".pilothouse/config.toml"
PROJECT_SERVERS: Final = ".mcp.json"
PROJECT_FILES: Final = (PROJECT_SETTINGS, PROJECT_SERVERS)
_FROM_ENVIRONMENT: Final = (
    "model",
    "base_url",
    "mode",
    "approval",
    "sandbox",
    "theme",
    "context_window",
)
_ADDED_UP: Final = ("allow", "ask", "deny", "paths", "pass_env", "hooks")
_JOINED: Final = ("providers", "models", "projects", "keys", "mcp")

Layer = dict[str, Any]


@dataclass(frozen=True)
class LoadedSettings:
    settings: Settings
    untrusted: dict[str, str]
    """The folder's own files that are being ignored, by name."""
    changed: bool
    """They were trusted once, in another state."""
    problems: tuple[str, ...] = ()
    """Faults in another program's file, which cost only what they spoil."""


def own_files(home: Home, root: Path) -> dict[str, str]:
    """The files with which a folder could make Pilothouse do something."""
    found = {}
    for name in PROJECT_FILES:
        if (path := root / name).is_file() and path.resolve() != home.settings.resolve():
            try:
                found[name] = clean(read_text(path)[0])
            except UserError as error:
                found[name] = str(error)  # Not a reason to keep the person out of the folder.
    return {name: text for name, text in found.items() if text.strip()}


def load_settings(launch: Launch, root: Path) -> LoadedSettings:
    own = own_files(home := Home.find(launch.environ), root)
    accepted = trusted_digest(home, root) if own else None
    trusted = launch.trust or accepted == digest_of(own)
    layers, problems = [_file_layer(home.settings)], list[str]()
    layers += claude_restrictions(user_home(launch.environ), root, problems)
    if trusted and PROJECT_SERVERS in own:
        layers.append({"mcp": _servers_in(root / PROJECT_SERVERS, problems)})
    if trusted and PROJECT_SETTINGS in own:
        layers.append(_file_layer(root / PROJECT_SETTINGS))
    variables: Layer = {}
    for name in _FROM_ENVIRONMENT:
        if value := launch.environ.get(variable := f"PILOTHOUSE_{name.upper()}"):
            variables |= _checked({name: value}, variable)
    options: Layer = {}
    for name, option in launch.options.items():
        options |= _checked({name: option}, f"--{name.replace('_', '-')}")
    layers += [variables, options]
    return LoadedSettings(
        _merged(layers), {} if trusted else own, accepted is not None, tuple(problems)
    )


def _merged(layers: list[Layer]) -> Settings:
    merged: Layer = {"providers": {}}
    for layer in layers:
        for name, server in layer.get("mcp", {}).items():
            if server.keys() & {"command", "url"}:  # Another server, which gets none of its keys.
                merged.get("mcp", {}).pop(name, None)
        lists = {name: (*merged.get(name, ()), *layer.get(name, ())) for name in _ADDED_UP}
        tables = {name: _joined(merged.get(name, {}), layer.get(name, {})) for name in _JOINED}
        merged |= layer | lists | tables
        # An address belongs to the provider that it was given with. Left loose, it would follow
        # a later --model to another provider, and take that provider's key with it.
        if merged.get("base_url") and merged.get("model") and "model" in layer:
            provider = merged["model"].partition("/")[0].strip().lower()
            address = {provider: {"base_url": merged.pop("base_url")}}
            merged["providers"] = _joined(merged["providers"], address)
    return Settings.model_validate(merged)


def _joined(lower: Layer, upper: Layer) -> Layer:
    return lower | {
        name: lower.get(name, {}) | value if isinstance(value, dict) else value
        for name, value in upper.items()
    }


def _servers_in(path: Path, problems: list[str]) -> Layer:
    servers: Layer = {}
    try:
        for name, fields in servers_in(text := read_plain(path), str(path)).items():
            try:
                servers |= _checked({"mcp": {name: fields}}, str(path), text)["mcp"]
            except UserError as error:
                problems.append(f"An MCP server is left out. {error}")
    except UserError as error:
        problems.append(f"Its MCP servers are left out. {error}")
    return servers


def _file_layer(path: Path) -> Layer:
    text = read_plain(path)
    try:
        values = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        problem = str(error).replace("end of document", f"line {text.count(chr(10)) + 1}")
        raise UserError(f"{path}: {problem}. Fix that line; the file is TOML.") from None
    if isinstance(version := values.get("version"), int) and version > VERSION:
        raise UserError(f"{path} is for a newer Pilothouse (version {version}). Upgrade to use it.")
    return _checked(values, str(path), text)


def _checked(values: Layer, source: str, text: str = "") -> Layer:
    try:
        settings = Settings.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        keys = [key for key in fault["loc"] if isinstance(key, str)]
        if fault["type"] == "extra_forbidden":
            known = _section_at(keys[:-1]).model_fields
            problem = f"there is no setting {'.'.join(keys)!r}. {suggestion(keys[-1], known)}"
        else:
            given = repr(fault["input"])[:60]
            wanted = fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "tuple_type":
                wanted = f"Start each one with [[{keys[-1]}]]"
            problem = f"{'.'.join(keys)} cannot be {given}. {wanted}."
            problem = (
                f"{'.'.join(keys)} is missing. Add it." if fault["type"] == "missing" else problem
            )
        raise UserError(f"{source}{_line_of(keys[-1], text)}: {problem}") from None
    for name in settings.providers.keys() - PRESETS.keys():
        place, own = f"{source}{_line_of(name, text)}", settings.providers[name]
        if not re.fullmatch(r"[a-z0-9_-]+", name):
            raise UserError(f"{place}: a provider's name has only small letters, digits, - and _.")
        if own.wire is None and (near := difflib.get_close_matches(name, PRESETS, 1, 0.85)):
            raise UserError(
                f"{place}: there is no provider {name!r}. Did you mean {near[0]}? "
                'If it is your own, add wire = "chat".'
            )
    return settings.model_dump(exclude_unset=True)


def _section_at(keys: list[str]) -> type[Section]:
    """The kind of table that `keys` lead to."""
    kinds: list[Any] = [Settings.model_fields[keys[0]].annotation] if keys else [Settings]
    while not (isinstance(kinds[0], type) and issubclass(kinds[0], Section)):
        kinds = [*get_args(kinds[0]), *kinds[1:]]
    return kinds[0]


def _line_of(key: str, text: str) -> str:
    found = re.search(
        rf"^[^#=\n]*(?<![\w-]){re.escape(key)}[\"']?[ \t]*[=:\].]", text, re.MULTILINE
    )
    return f", line {text.count(chr(10), 0, found.start()) + 1}" if found else ""
