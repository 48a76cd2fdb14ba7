"""Read-only reviewers with a fresh context, for a draft or for the work on a plan."""

from dataclasses import replace
from typing import Any, Final

from pilothouse.core.agents.replies import json_values
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clip, one_line
from pilothouse.core.extensions.agent_definitions import AgentDefinition
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.window import measure_window
from pilothouse.core.messages.tokens import fitted
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.protocol.agents import Assignment
from pilothouse.core.protocol.plans import Finding, FindingsReported, PlanDrafted
from pilothouse.core.system.git import GitError

TOOLS: Final = ("read", "grep", "glob", "code", "recall")
ANGLES: Final = (
    "whether it fits the code as it is, and does all that was asked",
    "whether each check would fail without the work, and what none of them covers",
    "risks, edge cases, and simpler ways to the same end",
)
_SEVERITIES: Final = {"critical": "high", "blocker": "high", "major": "high", "minor": "low"} | {
    name: name for name in ("high", "medium", "low")
}
_WORST_FIRST: Final = ("high", "unrated", "medium", "low", "question")


async def critique(runtime: Runtime, draft: PlanDrafted, critics: int) -> tuple[Finding, ...]:
    """Raises `UserError` if no reviewer got to the end."""
    request = clip("\n---\n".join(list(runtime.state.said.values())[-5:]), 6000) or "The plan."
    briefs = [prompt("reviewer/plan", angle=a, request=request, plan=draft.text) for a in ANGLES]
    purpose = f"Critique of plan v{draft.version}"
    findings = await _gather(runtime, purpose, briefs[:critics])
    numbered = _numbered(findings, runtime.state.plan_state.revisions.findings_seen)
    return runtime.journal.record(FindingsReported(on="plan", findings=numbered)).findings


async def review(runtime: Runtime) -> tuple[Finding, ...]:
    plan_state, checkpoints = runtime.state.plan_state, runtime.workspace.checkpoints
    assert plan_state.approved is not None and runtime.model is not None
    try:
        if not (plan_state.base_tree and (tree := await checkpoints.take())):
            raise GitError(checkpoints.problem or "there is no checkpoint of the plan's start")
        diff = await checkpoints.store.diff(plan_state.base_tree, tree)
    except GitError as error:
        raise UserError(
            f"The changes cannot be listed ({error}). Ask for a review in words."
        ) from None
    if not diff:
        raise UserError("No file has changed under this plan, so there is nothing to review.")
    await measure_window(runtime, runtime.model)
    if (room := fitted(diff, runtime.meter.room(runtime.state.history) // 2)) < len(diff):
        diff = replace(runtime.workspace.shell, output_limit=room).captured(diff).text()
    brief = prompt("reviewer/work", plan=plan_state.approved.text, diff=diff)
    findings = await _gather(runtime, f"Review {len(plan_state.reviews) + 1}", [brief])
    numbered = _numbered(findings, sum(len(earlier.findings) for earlier in plan_state.reviews))
    return runtime.journal.record(FindingsReported(on="work", findings=numbered)).findings


async def _gather(runtime: Runtime, purpose: str, briefs: list[str]) -> list[Finding]:
    """One whose reply cannot be read is asked once more, and then quoted."""
    from pilothouse.core.agents.task_graph import TaskGraph

    role = prompt("reviewer/system")
    kind, graph = AgentDefinition("reviewer", purpose, role, TOOLS), TaskGraph(runtime)
    shape = {
        "type": "object",
        "required": ["findings"],
        "properties": {"findings": {"type": "array"}},
    }
    tasks = [
        Assignment(
            id=f"reviewer-{number}",
            agent="reviewer",
            prompt=brief,
            output_schema=shape,
            literal=True,
        )
        for number, brief in enumerate(briefs, 1)
    ]
    graph.add(tasks, kind)
    await graph.wait()
    await runtime.budget.take({})
    outcomes = [graph.outcomes[task.id] for task in tasks]
    if not (answers := [outcome.text for outcome in outcomes if outcome.text]):
        raise UserError(f"The reviewer did not finish. {outcomes[0].reason}")
    return list(dict.fromkeys(finding for answer in answers for finding in _read(answer)))


def _read(answer: str) -> list[Finding]:
    if (findings := findings_in(answer)) is None:
        return [Finding(id="", severity="unrated", evidence=one_line(answer, 3000))]
    return findings


def findings_in(reply: str) -> list[Finding] | None:
    reports = [v for v in json_values(reply) if isinstance(v, dict) and "findings" in v]
    if not reports or not isinstance(listed := reports[-1]["findings"], list):
        return None
    asked = reports[-1].get("questions") or []
    questions = [
        Finding(id="", severity="question", evidence=one_line(str(question), 1000))
        for question in (asked if isinstance(asked, list) else [asked])
    ]
    return [*map(_finding, listed), *questions]


def _finding(given: Any) -> Finding:
    fields = given if isinstance(given, dict) else {}
    return Finding.model_validate(
        {
            "id": "",
            "severity": _SEVERITIES.get(str(fields.get("severity")).lower(), "unrated"),
            "evidence": one_line(str(fields.get("evidence") or given), 1000),
            "fix": one_line(str(fields.get("fix") or ""), 1000),
        }
    )


def _numbered(findings: list[Finding], before: int) -> tuple[Finding, ...]:
    ranked = sorted(findings, key=lambda finding: _WORST_FIRST.index(finding.severity))
    return tuple(
        finding.model_copy(update={"id": f"F-{number}"})
        for number, finding in enumerate(ranked, before + 1)
    )
