"""Reads each layer of settings, and names the place of any fault."""

import difflib
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

from pydantic import ValidationError

from pilothouse.core.errors import UserError
from pilothouse.core.providers.presets import PRESETS
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.schema import VERSION, ProviderSettings, Settings
from pilothouse.core.workspace.encoding import Encoding, decode_text

PROJECT_SETTINGS: Final = ".pilothouse/config.toml"
LARGEST_FILE: Final = 1 << 20
_FROM_ENVIRONMENT: Final = ("model", "base_url", "mode", "approval", "theme", "context_window")

Layer = dict[str, Any]


@dataclass(frozen=True)
class Loaded:
    settings: Settings
    ignored: Path | None
    """The project's settings, when they exist and are not trusted."""


def load_settings(launch: Launch, root: Path) -> Loaded:
    user, project = Home.find(launch.environ).settings, root / PROJECT_SETTINGS
    has_own = project.exists() and project.resolve() != user.resolve()
    layers = [_file_layer(user), _file_layer(project) if has_own and launch.trust else {}]
    variables: Layer = {}
    for name in _FROM_ENVIRONMENT:
        if value := launch.environ.get(variable := f"PILOTHOUSE_{name.upper()}"):
            variables |= _checked({name: value}, variable)
    options: Layer = {}
    for name, option in launch.options.items():
        options |= _checked({name: option}, f"--{name.replace('_', '-')}")
    layers += [variables, options]
    return Loaded(_merged(layers), project if has_own and not launch.trust else None)


def _merged(layers: list[Layer]) -> Settings:
    merged: Layer = {"providers": {}}
    for layer in layers:
        merged |= layer | {"providers": merged["providers"] | layer.get("providers", {})}
        # An address belongs to the provider that it was given with. Left loose, it would follow
        # a later --model to another provider, and take that provider's key with it.
        if merged.get("base_url") and merged.get("model") and "model" in layer:
            provider = merged["model"].partition("/")[0].strip().lower()
            merged["providers"][provider] = {"base_url": merged.pop("base_url")}
    return Settings.model_validate(merged)


def read_text(path: Path) -> tuple[str, Encoding]:
    """A missing file is an empty one."""
    try:
        if path.exists() and not path.is_file() and not path.is_fifo():
            raise UserError(f"{path} is not a file. Check the path.")
        with path.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except (FileNotFoundError, NotADirectoryError):
        data = b""
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Fix or remove it.") from None
    if len(data) > LARGEST_FILE:
        raise UserError(f"{path} is over {LARGEST_FILE >> 20} MB. Shorten or remove it.")
    if (decoded := decode_text(data)) is None:
        raise UserError(f"{path} is not a text file. Fix or remove it.")
    return decoded


def _file_layer(path: Path) -> Layer:
    text = re.sub(r"\r\n?", "\n", read_text(path)[0])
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
            known = (Settings if len(keys) == 1 else ProviderSettings).model_fields
            problem = f"there is no setting {'.'.join(keys)!r}. {_nearest(keys[-1], known)}"
        else:
            given = repr(fault["input"])[:60]
            problem = f"{'.'.join(keys)} cannot be {given}. {fault['msg']}."
        raise UserError(f"{source}{_line_of(keys[-1], text)}: {problem}") from None
    for name in settings.providers.keys() - PRESETS.keys():
        problem = f"there is no provider {name!r}. {_nearest(name, PRESETS)}"
        raise UserError(f"{source}{_line_of(name, text)}: {problem}")
    return settings.model_dump(exclude_unset=True)


def _nearest(name: str, known: Mapping[str, object]) -> str:
    near = difflib.get_close_matches(name, known, n=1)
    return f"Did you mean {near[0]}?" if near else f"Use one of: {', '.join(known)}."


def _line_of(key: str, text: str) -> str:
    found = re.search(rf"^[^#=\n]*(?<![\w-]){re.escape(key)}[\"']?[ \t]*[=\].]", text, re.MULTILINE)
    return f", line {text.count(chr(10), 0, found.start()) + 1}" if found else ""
