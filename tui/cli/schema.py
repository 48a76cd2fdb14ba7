"""`pilothouse schema`."""

import argparse
import json
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from pilothouse.core.protocol.entries import LogEntry
from pilothouse.core.protocol.live import Retrying
from pilothouse.core.settings.schema import Settings
from pilothouse.tui.cli.printing import Opened


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    line: Any = Annotated[LogEntry | Opened | Retrying, Field(discriminator="type")]
    schema = TypeAdapter(Settings if args.of == "settings" else line).json_schema()
    if args.of == "events":
        schema["required"] = ["type"]
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    print(json.dumps(dialect | schema | {"title": f"Pilothouse {args.of}"}, indent=2))
    return 0
