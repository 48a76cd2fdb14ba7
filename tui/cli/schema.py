"""`pilothouse schema`: prints the JSON Schema of the settings or of the events."""

import argparse
import json
from collections.abc import Mapping
from typing import Annotated, Any, Final

from pydantic import Field, TypeAdapter

from pilothouse.core.protocol.entries import LogEntry
from pilothouse.core.protocol.live import Retrying
from pilothouse.core.settings.schema import Settings
from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.printing import Opened

_DIALECT: Final = "https://json-schema.org/draft/2020-12/schema"


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    schema = TypeAdapter(Settings).json_schema() if args.of == "settings" else _events_schema()
    document = {"$schema": _DIALECT} | schema | {"title": f"Pilothouse {args.of}"}
    print(json.dumps(document, indent=2))
    return exit_codes.DONE


def _events_schema() -> dict[str, Any]:
    """Returns the schema of one line that `--json` prints."""
    line: Any = Annotated[LogEntry | Opened | Retrying, Field(discriminator="type")]
    # Each event's `type` has a default, so pydantic would not ask for it.
    return TypeAdapter(line).json_schema() | {"required": ["type"]}
