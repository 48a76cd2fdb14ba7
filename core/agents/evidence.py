"""Judges what a child did, by what the engine can see for itself."""

import json
from functools import partial
from typing import Any, Literal

from pilothouse.core.agents.replies import json_values
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import one_line
from pilothouse.core.checks.runner import CheckRunner
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.agents import Cause
from pilothouse.core.protocol.entries import Result
from pilothouse.core.protocol.plans import Check, CheckFinished
from pilothouse.core.providers.failures import ProviderError


def cause_of(child: Runtime, result: Result) -> tuple[Cause, str] | None:
    """Why the child's turn did not end with a hand-off."""
    failure = child.failure
    if result.status == "done":
        return None if result.text.strip() else ("empty", "It gave no answer.")
    if result.status == "over_budget":
        return "died" if child.state.facts.cut_off else "budget", result.reason
    if isinstance(failure, ProviderError):
        return "empty" if failure.kind == "empty" else "provider", result.reason
    return "stuck" if result.status == "unfinished" else "died", result.reason


def require_schema(schema: dict[str, Any], place: str) -> None:
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise UserError(
            f"{place}: its schema is not valid ({one_line(error.message)}). Fix it."
        ) from None


def fitting_json(text: str, schema: dict[str, Any]) -> str:
    """The last JSON value in the text that fits. Raises `ValueError`."""
    from jsonschema import Draft202012Validator
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    validator = Draft202012Validator(schema, registry=Registry())  # With it, nothing is fetched.
    problem = ""
    try:
        values = [json.loads(text)]
    except (ValueError, RecursionError):
        values = list(json_values(text))
    for value in reversed(values):
        try:
            if (error := next(validator.iter_errors(value), None)) is None:
                return json.dumps(value, ensure_ascii=False)
            problem = problem or f"At {error.json_path}: {one_line(error.message, 300)}."
        except Unresolvable as missing:
            problem = f"The schema refers to {missing.ref}, which it does not hold."
    raise ValueError(problem or "The reply holds no JSON.")


async def run_check(
    runtime: Runtime, check: Check, approved: Literal["person"] | None = None
) -> CheckFinished:
    check_runner = CheckRunner(runtime.journal, runtime.workspace, runtime.guard)
    return await runtime.budget.seen_through(
        partial(check_runner.run_one, check, approved=approved)
    )
