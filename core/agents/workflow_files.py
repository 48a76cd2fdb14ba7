"""Reads a workflow's file, in YAML or TOML, and fills in its inputs."""

import re
import shlex
import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, Final

from pydantic import ValidationError

from pilothouse.core.base.durations import parse_duration
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.format_version import version_problem
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.base.text import clean_json, one_line
from pilothouse.core.protocol.agents import Assignment
from pilothouse.core.settings.reading import read_plain

VERSION: Final = 1
MOST_ITEMS: Final = 200
_FILE_KEYS: Final = ("version", "name", "description", "inputs", "steps")
_STEP_KEYS: Final = (
    "id",
    "agent",
    "prompt",
    "after",
    "check",
    "access",
    "timeout",
    "files",
    "schema",
    "for_each",
    "max_items",
)
_INPUT: Final = re.compile(r"\{inputs\.([\w-]+)\}")


def load_steps(path: Path, given_inputs: Mapping[str, str]) -> list[Assignment]:
    """Raises `UserError`, with the line where it can."""
    if not path.is_file():
        raise UserError(f"{path} is not a file. Check the path.")
    text = read_plain(path)
    fields = _parse(path, text)
    steps = fields.get("steps") if isinstance(fields, dict) else None
    if not (isinstance(steps, list) and steps):
        raise UserError(f"{path} has no list of steps. Add one under steps.")
    if problem := version_problem(fields.get("version", VERSION), VERSION):
        raise UserError(f"{path} {problem}")
    _require_known(fields, _FILE_KEYS, str(path))
    inputs = _input_values(path, fields.get("inputs") or {}, given_inputs)
    return [
        _read_step(step, inputs, _place_of(step, number, path, text))
        for number, step in enumerate(steps, 1)
    ]


def _parse(path: Path, text: str) -> Any:
    import yaml  # Late, for a quick start.

    try:
        return clean_json(tomllib.loads(text) if path.suffix == ".toml" else yaml.safe_load(text))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(
            f"{path}, line {line}: {error.problem}. Fix that line; the file is YAML."
        ) from None
    except (yaml.YAMLError, ValueError, RecursionError, AttributeError) as error:
        raise UserError(f"{path}: {one_line(str(error))}. Fix the file.") from None


def _input_values(path: Path, declared: Any, given: Mapping[str, str]) -> dict[str, Any]:
    """`declared` is a mapping to defaults, a list of names, or one name."""
    if isinstance(declared, dict):
        defaults = declared
    else:
        defaults = dict.fromkeys(map(str, _as_list(declared)))
    _require_known(given, defaults, "--input")
    inputs = defaults | dict(given)
    for name, value in inputs.items():
        if value is None:
            raise UserError(f"{path} needs the input {name}. Add --input {name}=VALUE.")
    return inputs


def _place_of(step: Any, number: int, path: Path, text: str) -> str:
    """The parsers keep no positions, so this looks for the step's id in the text."""
    if isinstance(step, dict) and step.get("id"):
        id = re.escape(str(step["id"]))
        match = re.search(rf"""\bid["']?\s*[:=]\s*["']?{id}\b""", text)
        if match:
            line = text.count("\n", 0, match.start()) + 1
            return f"{path}, line {line}"
    return f"{path}, step {number}"


def _read_step(step: Any, inputs: Mapping[str, Any], place: str) -> Assignment:
    if not isinstance(step, dict):
        raise UserError(f"{place}: a step needs an id and a prompt. Add them.")
    _require_known(step, _STEP_KEYS, place)
    try:
        task = Assignment.model_validate(_task_fields(step, inputs, place))
    except ValidationError as error:
        fault = error.errors()[0]
        raise UserError(f"{place}: {fault['loc'][0]}: {fault['msg']}. Fix it.") from None
    if not re.fullmatch(r"[\w-]{1,60}", task.id):
        raise UserError(f"{place}: an id has only letters, digits, - and _. Change it.")
    if not 0 < task.max_items <= MOST_ITEMS:
        raise UserError(f"{place}: max_items is from 1 to {MOST_ITEMS}. Change it.")
    return task


def _task_fields(step: dict[str, Any], inputs: Mapping[str, Any], place: str) -> dict[str, Any]:
    def fill(value: Any, quote: Callable[[str], str] = str) -> str:
        _require_known(_INPUT.findall(str(value)), inputs, f"{place}, in {{inputs}}")
        return _INPUT.sub(lambda match: quote(str(inputs[match[1]])), str(value))

    fields: dict[str, Any] = {"agent": "worker"}
    for key, value in step.items():
        match key:
            case _ if value is None:
                pass
            case "after" | "files":
                fields[key] = [fill(item) for item in _as_list(value)]
            case "id" | "prompt":
                fields[key] = fill(value)
            case "check":
                fields[key] = fill(value, shlex.quote)
            case "timeout":
                # One that cannot be read is left for the validation to reject.
                fields[key] = parse_duration(str(value)) or "unreadable"
            case "for_each":  # It may be written as a placeholder: {outputs.ID}.
                fields[key] = re.sub(r"^\{?(outputs\.)?|\}$", "", str(value))
            case "schema":
                fields["output_schema"] = value
            case _:
                fields[key] = value
    return fields


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _require_known(names: Iterable[str], known: Collection[str], place: str) -> None:
    for name in names:
        if name not in known:
            raise UserError(f"{place}: there is no {name!r}. {suggestion(str(name), known)}")
