"""A task graph that people keep in a file."""

import re
import shlex
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Final

from pydantic import ValidationError

from pilothouse.core.agents.placeholders import needs
from pilothouse.core.agents.reporting import headline, report, worst
from pilothouse.core.agents.task_graph import TaskGraph
from pilothouse.core.base.durations import parse_duration
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.base.text import clean_json, one_line
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.agents import Assignment, Reported
from pilothouse.core.protocol.entries import Note
from pilothouse.core.session.turn_over import TurnOver
from pilothouse.core.settings.reading import read_plain

VERSION: Final = 1
MOST_ITEMS: Final = 200
_KEYS: Final = ("version", "name", "description", "inputs", "steps")
_FIELDS: Final = (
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


def load_steps(path: Path, given: Mapping[str, str]) -> list[Assignment]:
    if not path.is_file():
        raise UserError(f"{path} is not a file. Check the path.")
    text = read_plain(path)
    fields = _parsed(path, text)
    if (
        not isinstance(fields, dict)
        or not isinstance(steps := fields.get("steps"), list)
        or not steps
    ):
        raise UserError(f"{path} has no list of steps. Add one under steps.")
    if fields.get("version", VERSION) != VERSION:
        raise UserError(f"{path} is for a newer Pilothouse. Upgrade to use it.")
    _require_known(fields, _KEYS, str(path))
    declared = fields.get("inputs") or {}
    defaults = (
        declared
        if isinstance(declared, dict)
        else dict.fromkeys(map(str, declared if isinstance(declared, list) else [declared]))
    )
    _require_known(given, tuple(defaults), "--input")
    inputs = defaults | dict(given)
    if missing := [name for name, value in inputs.items() if value is None]:
        raise UserError(f"{path} needs the input {missing[0]}. Add --input {missing[0]}=VALUE.")
    return [
        _step(step, inputs, _place(path, text, step, number))
        for number, step in enumerate(steps, 1)
    ]


async def run_steps(runtime: Runtime, graph: TaskGraph) -> None:
    await graph.wait()
    id, outcome = worst(graph)
    if outcome.verdict == "ok":
        last = graph.tasks.keys() - {one for task in graph.tasks.values() for one in needs(task)}
        text = "\n\n".join(graph.outcomes[id].text for id in graph.tasks if id in last)
    else:
        text = report(graph, 30_000)
    runtime.journal.record(Reported(text=text, ok=outcome.verdict == "ok"))
    runtime.journal.record(
        Note(text=note("agents_ended", report=report(graph, runtime.workspace.shell.output_limit)))
    )
    if outcome.verdict != "ok":
        await runtime.budget.take({})
        raise TurnOver(
            "unfinished", f"{one_line(headline(id, outcome))} Run it again to go on from there."
        )
    raise TurnOver("done", "")


def _parsed(path: Path, text: str) -> Any:
    import yaml

    try:
        return clean_json(tomllib.loads(text) if path.suffix == ".toml" else yaml.safe_load(text))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(
            f"{path}, line {line}: {error.problem}. Fix that line; the file is YAML."
        ) from None
    except (yaml.YAMLError, ValueError, RecursionError, AttributeError) as error:
        raise UserError(f"{path}: {one_line(str(error))}. Fix the file.") from None


def _place(path: Path, text: str, step: Any, number: int) -> str:
    id = re.escape(str(step.get("id"))) if isinstance(step, dict) else None
    found = id and re.search(rf"""\bid["']?\s*[:=]\s*["']?{id}\b""", text)
    return (
        f"{path}, line {text.count(chr(10), 0, found.start()) + 1}"
        if found
        else f"{path}, step {number}"
    )


def _step(step: Any, inputs: Mapping[str, Any], place: str) -> Assignment:
    if not isinstance(step, dict):
        raise UserError(f"{place}: a step needs an id and a prompt. Add them.")
    _require_known(step, _FIELDS, place)

    def filled(text: Any, quote: Callable[[str], str] = str) -> str:
        _require_known(
            dict.fromkeys(_INPUT.findall(str(text))), tuple(inputs), f"{place}, in {{inputs}}"
        )
        return _INPUT.sub(lambda found: quote(str(inputs[found[1]])), str(text))

    fields: dict[str, Any] = {"agent": "worker"} | {
        name: value for name, value in step.items() if value is not None
    }
    for name in {"after", "files"} & fields.keys():
        fields[name] = [
            filled(one)
            for one in (fields[name] if isinstance(fields[name], list) else [fields[name]])
        ]
    for name in {"id", "prompt", "check"} & fields.keys():
        fields[name] = filled(fields[name], shlex.quote if name == "check" else str)
    if "timeout" in fields:
        fields["timeout"] = parse_duration(str(fields["timeout"])) or "unreadable"
    if "for_each" in fields:
        fields["for_each"] = re.sub(r"^\{?(outputs\.)?|\}$", "", str(fields["for_each"]))
    try:
        task = Assignment.model_validate(fields | {"output_schema": fields.get("schema")})
    except ValidationError as error:
        fault = error.errors()[0]
        raise UserError(f"{place}: {fault['loc'][0]}: {fault['msg']}. Fix it.") from None
    if not re.fullmatch(r"[\w-]{1,60}", task.id):
        raise UserError(f"{place}: an id has only letters, digits, - and _. Change it.")
    if not 0 < task.max_items <= MOST_ITEMS:
        raise UserError(f"{place}: max_items is from 1 to {MOST_ITEMS}. Change it.")
    return task


def _require_known(given: Mapping[str, Any], known: tuple[str, ...], place: str) -> None:
    for name in given.keys() - known:
        raise UserError(f"{place}: there is no {name!r}. {suggestion(str(name), known)}")
