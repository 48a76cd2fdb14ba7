"""Reads and writes a project's JSON, TOML and INI files as plain data. A broken one gives None."""

import configparser
import io
import json
import tomllib
from typing import Any

from pilothouse.core.base.encoding import decode_text

Document = dict[str, Any]


def text_in(data: bytes | None) -> str:
    """Returns a file's text with plain line ends. An absent or binary file has none."""
    decoded = decode_text(data or b"")
    return decoded[0].replace("\r\n", "\n") if decoded else ""


def load_document(path: str, data: bytes | None) -> Document | None:
    """Returns a file's data, in the format that its suffix names. An absent file is empty."""
    if not data:
        return {}
    text = text_in(data)
    if not text:
        return None
    try:
        if path.endswith(".json"):
            document = json.loads(text)
        elif path.endswith(".toml"):
            document = tomllib.loads(text)
        else:
            parser = _ini_parser()
            parser.read_string(text)
            document = {name: dict(parser[name]) for name in parser.sections()}
    except (ValueError, RecursionError, configparser.Error):
        return None
    return document if isinstance(document, dict) else None


def dump_document(path: str, document: Document) -> bytes:
    """Returns a file that means `document`. It has none of the original's comments."""
    if path.endswith(".json"):
        text = json.dumps(document, indent=2) + "\n"
    elif path.endswith(".toml"):
        import tomlkit  # Slow to load.

        text = tomlkit.dumps(document)
    else:
        parser = _ini_parser()
        parser.read_dict(document)
        output = io.StringIO()
        parser.write(output)
        text = output.getvalue()
    return text.encode(errors="replace")


class _CaseKeepingParser(configparser.RawConfigParser):
    """An INI parser that leaves the case of keys alone, since setuptools minds it."""

    def optionxform(self, optionstr: str) -> str:
        return optionstr


def _ini_parser() -> configparser.RawConfigParser:
    # With no default section, `[DEFAULT]` is not copied into the others.
    return _CaseKeepingParser(strict=False, default_section="")
