"""Reads Markdown with front matter, as loosely as people write it."""

import re
from pathlib import Path
from typing import Any, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.settings.reading import read_plain

_START: Final = re.compile(r"\s*---[ \t]*\n")
_END: Final = re.compile(r"^(---|\.\.\.)[ \t]*$", re.MULTILINE)
_BETWEEN_FIELDS: Final = re.compile(r"\n(?=[^\s#-])")
_FIELD: Final = re.compile(r"""\s*["']?(?P<name>[\w-]+)["']?[ \t]*:(?P<value>.*)""", re.DOTALL)
_COMMENT: Final = re.compile(r"^\s*#.*", re.MULTILINE)
_YAML_SYNTAX: Final = re.compile(r"""[-\[{|>"']""")
# Commas and spaces part the items, except in brackets, as in `Bash(git add *)`.
_LIST_ITEM: Final = re.compile(r"(?:\([^()]*\)|[^,\s])+")
_LABELS_IN_EXAMPLES: Final = ("example", "examples", "context", "user", "assistant", "commentary")
_FIELDS_THAT_LIMIT: Final = ("name", "tools", "disallowedtools", "model", "maxturns")
"""An example that was never closed must not swallow these."""


def read_front_matter(path: Path) -> tuple[dict[str, Any], str]:
    """Returns a file's fields and its body. Field names are in lower case, with `_` for `-`."""
    written, body = split_front_matter(read_plain(path), path)
    return {name: parse_value(value) for name, value in written.items()}, body


def split_front_matter(text: str, path: Path) -> tuple[dict[str, str], str]:
    """Like `read_front_matter`, but each value is left as it was written."""
    start = _START.match(text)
    if not start:
        return {}, text.strip()
    end = _END.search(text, start.end())
    if not end:
        raise UserError(f"{path}, line 1: the front matter has no end. Close it with ---.")

    fields: dict[str, str] = {}
    name = ""
    line = start[0].count("\n") + 1
    # Field by field, so that one that is not YAML costs only its own structure.
    for block in _BETWEEN_FIELDS.split(text[start.end() : end.start()]):
        field = _FIELD.match(block)
        if name and _continues(name, fields[name], field):
            fields[name] += f"\n  {block}"
        elif field:
            name = field["name"].lower().replace("-", "_")
            fields[name] = field["value"]
        elif _COMMENT.sub("", block).strip():
            raise UserError(f"{path}, line {line}: this is no field. Write it like name: value.")
        line += block.count("\n") + 1
    return fields, text[end.end() :].strip()


def _continues(name: str, value: str, field: re.Match[str] | None) -> bool:
    """Whether a line with no indent belongs to the field above. `field` is how it parses."""
    if name == "description":
        return not field or _is_prose(field, value)
    is_open_list = value.lstrip().startswith("[") and value.count("[") > value.count("]")
    return is_open_list and not field


def _is_prose(field: re.Match[str], description: str) -> bool:
    """Whether a line such as `user: "Fix it"` goes on with the description above it."""
    name = field["name"].lower()
    if name == "context" and field["value"].strip().startswith(("fork", "fresh")):
        return False
    is_in_example = description.count("<example>") > description.count("</example>")
    return name in _LABELS_IN_EXAMPLES or (is_in_example and name not in _FIELDS_THAT_LIMIT)


def as_list(value: Any) -> list[str]:
    """Returns the items of a field, whether it was written as a YAML list or as one line."""
    items = value if isinstance(value, list) else _LIST_ITEM.findall(str(value or ""))
    return [str(item).strip() for item in items]


def parse_value(text: str) -> Any:
    plain = " ".join(text.split())
    if not _YAML_SYNTAX.match(plain):
        return plain

    import yaml  # Slow to load, and most values are plain text.

    if not text[0].isspace():
        text = f" {text}"
    try:
        return yaml.load(f"value:{text}", yaml.BaseLoader)["value"]
    except (yaml.YAMLError, RecursionError):
        return plain
