"""Reads Markdown with front matter, as loosely as people write it."""

import re
from pathlib import Path
from typing import Any

from pilothouse.core.base.errors import UserError
from pilothouse.core.settings.reading import read_plain


def read_front_matter(path: Path) -> tuple[dict[str, Any], str]:
    """The fields, with their names in lower case and `_` for `-`, and the body."""
    text = read_plain(path)
    if not (start := re.match(r"\s*---[ \t]*\n", text)):
        return {}, text.strip()
    if not (end := re.compile(r"^(---|\.\.\.)[ \t]*$", re.MULTILINE).search(text, start.end())):
        raise UserError(f"{path}, line 1: the front matter has no end. Close it with ---.")
    fields, first = {}, start[0].count("\n") + 1
    # Field by field, so that one that is not YAML costs only its own structure.
    for block in re.split(r"\n(?=[^\s#-])", text[start.end() : end.start()]):
        if found := re.match(r"""\s*["']?([\w-]+)["']?[ \t]*:(.*)""", block, re.DOTALL):
            fields[found[1].lower().replace("-", "_")] = _value(found[2])
        elif re.sub(r"(?m)^\s*#.*", "", block).strip():
            raise UserError(f"{path}, line {first}: this is no field. Write it like name: value.")
        first += block.count("\n") + 1
    return fields, text[end.end() :].strip()


def listed(value: Any) -> list[str]:
    items = (
        value
        if isinstance(value, list)
        else re.findall(r"(?:\([^()]*\)|[^,\s])+", str(value or ""))
    )
    return [str(item).strip() for item in items]


def _value(text: str) -> Any:
    plain = " ".join(text.split())
    if not re.match(r"""[-\[{|>"']""", plain):  # Most are, and YAML is slow to load.
        return plain
    import yaml

    try:
        return yaml.load(f"value:{text if text[0].isspace() else f' {text}'}", yaml.BaseLoader)[
            "value"
        ]
    except (yaml.YAMLError, RecursionError):
        return plain
