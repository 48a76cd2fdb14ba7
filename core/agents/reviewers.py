"""Read-only reviewers with a fresh context, for a draft or for the work on a plan."""

from typing import Any, Final

from pilothouse.core.agents.replies import json_values
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clip, one_line
from pilothouse.core.extensions.agent_definitions import AgentDefinition
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.messages.tokens import characters_that_fit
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
_SEVERITIES: Final = {
    "critical": "high",
    "blocker": "high",
    "major": "high",
    "high": "high",
    "medium": "medium",
    "minor": "low",
    "low": "low",
}
_WORST_FIRST: Final = ("high", "unrated", "medium", "low", "question")
_REPLY_SCHEMA: Final = {
    "type": "object",
    "required": ["findings"],
    "properties": {"findings": {"type": "array"}},
}
_MESSAGES_QUOTED: Final = 5


async def critique(runtime: Runtime, draft: PlanDrafted, critics: int) -> tuple[Finding, ...]:
    """Raises `UserError` if no reviewer got to the end."""
    messages = list(runtime.state.user_messages.values())[-_MESSAGES_QUOTED:]
    request = clip("\n---\n".join(messages), 6000) or "The plan."
    briefs = [
        prompt("reviewer/plan", angle=angle, request=request, plan=draft.text)
        for angle in ANGLES[:critics]
    ]
    findings = await _ask_reviewers(runtime, f"Critique of plan v{draft.version}", briefs)
    numbered = _numbered(findings, after=runtime.state.plan_state.revisions.findings_seen)
    return runtime.journal.record(FindingsReported(on="plan", findings=numbered)).findings


async def review(runtime: Runtime) -> tuple[Finding, ...]:
    """Reviews all that has changed since the plan was approved."""
    plan_state = runtime.state.plan_state
    assert plan_state.approved is not None
    diff = await _fit_to_half_the_window(runtime, await _diff_since_approval(runtime))
    brief = prompt("reviewer/work", plan=plan_state.approved.text, diff=diff)
    findings = await _ask_reviewers(runtime, f"Review {len(plan_state.reviews) + 1}", [brief])
    earlier_findings = sum(len(earlier.findings) for earlier in plan_state.reviews)
    numbered = _numbered(findings, after=earlier_findings)
    return runtime.journal.record(FindingsReported(on="work", findings=numbered)).findings


async def _diff_since_approval(runtime: Runtime) -> str:
    checkpoints = runtime.workspace.checkpoints
    base_tree = runtime.state.plan_state.base_tree
    try:
        tree = await checkpoints.take() if base_tree else None
        if not (base_tree and tree):
            raise GitError(checkpoints.off_reason or "there is no checkpoint of the plan's start")
        diff = await checkpoints.store.diff(base_tree, tree)
    except GitError as error:
        raise UserError(
            f"The changes cannot be listed ({error}). Ask for a review in words."
        ) from None
    if not diff:
        raise UserError("No file has changed under this plan, so there is nothing to review.")
    return diff


async def _fit_to_half_the_window(runtime: Runtime, diff: str) -> str:
    assert runtime.router.main is not None
    await runtime.window.fit_to(runtime.router.main)
    room = characters_that_fit(diff, runtime.window.room // 2)
    if room >= len(diff):
        return diff
    return runtime.workspace.with_output_limit(room).shell.capture_text(diff).text()


async def _ask_reviewers(runtime: Runtime, purpose: str, briefs: list[str]) -> list[Finding]:
    """One whose reply cannot be read is asked once more, and then quoted."""
    from pilothouse.core.agents.task_graph import TaskGraph  # Late, for a quick start.

    tasks = [
        Assignment(
            id=f"reviewer-{number}",
            agent="reviewer",
            prompt=brief,
            output_schema=_REPLY_SCHEMA,
            literal=True,
        )
        for number, brief in enumerate(briefs, 1)
    ]
    graph = TaskGraph(runtime)
    graph.add(tasks, AgentDefinition("reviewer", purpose, prompt("reviewer/system"), TOOLS))
    await graph.wait()
    await runtime.budget.require_some_left()

    outcomes = [graph.outcomes[task.id] for task in tasks]
    replies = [outcome.text for outcome in outcomes if outcome.text]
    if not replies:
        raise UserError(f"The reviewer did not finish. {outcomes[0].reason}")
    return list(dict.fromkeys(finding for reply in replies for finding in _read_findings(reply)))


def _read_findings(reply: str) -> list[Finding]:
    reports = [
        value for value in json_values(reply) if isinstance(value, dict) and "findings" in value
    ]
    if not reports or not isinstance(reports[-1]["findings"], list):
        return [Finding(id="", severity="unrated", evidence=one_line(reply, 3000))]
    report = reports[-1]
    findings = [_read_finding(written) for written in report["findings"]]
    questions = report.get("questions") or []
    for question in questions if isinstance(questions, list) else [questions]:
        findings.append(Finding(id="", severity="question", evidence=one_line(str(question), 1000)))
    return findings


def _read_finding(written: Any) -> Finding:
    fields = written if isinstance(written, dict) else {}
    return Finding.model_validate(
        {
            "id": "",
            "severity": _SEVERITIES.get(str(fields.get("severity")).lower(), "unrated"),
            "evidence": one_line(str(fields.get("evidence") or written), 1000),
            "fix": one_line(str(fields.get("fix") or ""), 1000),
        }
    )


def _numbered(findings: list[Finding], after: int) -> tuple[Finding, ...]:
    ranked = sorted(findings, key=lambda finding: _WORST_FIRST.index(finding.severity))
    return tuple(
        finding.model_copy(update={"id": f"F-{number}"})
        for number, finding in enumerate(ranked, after + 1)
    )
