"""Reads what a hook said, by its exit code and its output, and joins the answers of several."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Final

from pilothouse.core.base.text import clean_json, clip
from pilothouse.core.loop.hooks import BLOCKING_EXIT_CODE
from pilothouse.core.messages.types import Json
from pilothouse.core.settings.claude.hook import ClaudeHook
from pilothouse.core.system.processes import ExitStatus

_LONGEST_TEXT: Final = 10_000
_LONGEST_FAILURE: Final = 400
_PLAIN_OUTPUT_IS_CONTEXT: Final = ("SessionStart", "UserPromptSubmit")
_KNOWN_DECISIONS: Final = (None, "", "allow", "approve", "ask", "defer", "deny", "block")


@dataclass(frozen=True)
class HookAnswer:
    """What one or more hooks want. There is no field for `allow`, which grants nothing."""

    block: str = ""
    """Why the thing must not happen."""
    ask: str = ""
    """Why the person must be asked first."""
    stop: str = ""
    """Why the turn must end."""
    context: str = ""
    """For the model."""
    message: str = ""
    """For the person."""
    failure: str = ""
    """Why a hook gave no answer."""
    updated_input: Json | None = None


def read_answer(hook: ClaudeHook, status: ExitStatus, stdout: str, stderr: str) -> HookAnswer:
    failure = f"The {hook.label} {status.description}."
    if status.code is None:
        return HookAnswer(failure=failure)
    fields = _json_in(stdout)
    answer = HookAnswer() if fields is None else _from_json(hook, fields)
    if status.code == BLOCKING_EXIT_CODE and hook.event != "PermissionRequest":
        return replace(answer, block=answer.block or _text(stderr) or _text(stdout) or failure)
    if fields is not None:
        return answer
    if status.code != 0:
        return HookAnswer(failure=f"{failure} {clip(stderr.strip(), _LONGEST_FAILURE)}".strip())
    if hook.event in _PLAIN_OUTPUT_IS_CONTEXT:
        return HookAnswer(context=_text(stdout))
    if stdout.lstrip().startswith("{"):
        return HookAnswer(failure=f"The {hook.label} printed JSON that is not valid.")
    return answer


def joined(answers: Iterable[HookAnswer]) -> HookAnswer:
    """Of several changes to a call's input, that of the last hook wins."""
    answers = list(answers)

    def all_of(texts: Iterable[str]) -> str:
        return "\n".join(dict.fromkeys(filter(None, texts)))

    inputs = [one.updated_input for one in answers if one.updated_input is not None]
    return HookAnswer(
        block=all_of(one.block for one in answers),
        ask=all_of(one.ask for one in answers),
        stop=all_of(one.stop for one in answers),
        context=all_of(one.context for one in answers),
        updated_input=inputs[-1] if inputs else None,
    )


def _json_in(stdout: str) -> Json | None:
    try:
        fields = clean_json(json.loads(stdout.removeprefix("\ufeff"), strict=False))
    except (ValueError, RecursionError):
        return None
    return fields if isinstance(fields, dict) else None


def _from_json(hook: ClaudeHook, fields: Json) -> HookAnswer:
    specific = _table(fields.get("hookSpecificOutput"))
    request = _table(specific.get("decision"))
    decisions = (
        specific.get("permissionDecision"),
        request.get("behavior"),
        fields.get("permissionDecision"),
        fields.get("decision"),
    )
    reasons = (
        specific.get("permissionDecisionReason"),
        request.get("message"),
        fields.get("reason"),
    )
    reason = next(filter(None, map(_text, reasons)), f"The {hook.label} gave no reason.")
    stops = fields.get("continue") is False or request.get("interrupt") is True
    updated_input = specific.get("updatedInput") if hook.event == "PreToolUse" else None
    unknown = [decision for decision in decisions if decision not in _KNOWN_DECISIONS]
    return HookAnswer(
        block=reason if "deny" in decisions or "block" in decisions else "",
        ask=reason if "ask" in decisions or "defer" in decisions else "",
        stop=(_text(fields.get("stopReason")) or reason) if stops else "",
        context=_text(specific.get("additionalContext") or fields.get("additionalContext")),
        message=_text(fields.get("systemMessage")),
        failure=f"The {hook.label} gave an unknown decision: {unknown[0]!r:.80}" if unknown else "",
        updated_input=updated_input if isinstance(updated_input, dict) else None,
    )


def _table(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str:
    return clip(value.strip(), _LONGEST_TEXT) if isinstance(value, str) else ""
