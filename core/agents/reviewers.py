"""Read-only reviewers with a fresh context, for a draft, the work on a plan, or any changes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Final, NamedTuple

from pilothouse.core.agents.replies import json_values
from pilothouse.core.agents.review_brief import work_brief
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clip, one_line
from pilothouse.core.extensions.agent_definitions import AgentDefinition
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.plans.progress import CheckProgress
from pilothouse.core.plans.state import PlanState
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.protocol.agents import Assignment
from pilothouse.core.protocol.plans import CheckMarked, Finding, FindingsReported, PlanDrafted

if TYPE_CHECKING:
    from pilothouse.core.agents.task_graph import TaskGraph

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
WORST_FIRST: Final = ("high", "unrated", "medium", "low", "question")
_REPLY_SCHEMA: Final = {
    "type": "object",
    "required": ["findings"],
    "properties": {"findings": {"type": "array"}},
}
_MESSAGES_QUOTED: Final = 5
_HOLDS: Final = {"true": True, "yes": True, "false": False, "no": False}


class _Judgement(NamedTuple):
    """A reviewer's word on one check."""

    progress: CheckProgress
    holds: bool
    evidence: str


async def critique(runtime: Runtime, draft: PlanDrafted, critics: int) -> tuple[Finding, ...]:
    """Raises `UserError` if no reviewer got to the end."""
    messages = list(runtime.state.user_messages.values())[-_MESSAGES_QUOTED:]
    request = clip("\n---\n".join(messages), 6000) or "The plan."
    briefs = [
        prompt("reviewer/plan", angle=angle, request=request, plan=draft.text)
        for angle in ANGLES[:critics]
    ]
    replies = await _ask_reviewers(runtime, f"Critique of plan v{draft.version}", briefs)
    findings = [finding for reply in replies for finding in read_findings(reply)]
    numbered = _numbered(findings, after=runtime.state.plan_state.revisions.findings_seen)
    return runtime.journal.record(FindingsReported(on="plan", findings=numbered)).findings


async def review(runtime: Runtime) -> tuple[Finding, ...]:
    """Reviews the work on the plan, and marks as judged each check that is found to hold."""
    plan_state = runtime.state.plan_state
    brief = await work_brief(runtime)
    (reply,) = await _ask_reviewers(runtime, f"Review {len(plan_state.reviews) + 1}", [brief])
    judgements = _read_judgements(reply, plan_state)
    findings = [_as_finding(judgement) for judgement in judgements if not judgement.holds]
    findings += read_findings(reply)
    earlier_findings = sum(len(earlier.findings) for earlier in plan_state.reviews)
    numbered = _numbered(findings, after=earlier_findings)
    # This entry withdraws the marks of earlier reviews, so it must come before the new ones.
    report = runtime.journal.record(FindingsReported(on="work", findings=numbered))
    for judgement in judgements:
        if judgement.holds and judgement.progress.is_for_a_reviewer:
            runtime.journal.record(CheckMarked(check=judgement.progress.check.id, mark="judged"))
    return report.findings


def start_reviewers(runtime: Runtime, purpose: str, briefs: Mapping[int, str]) -> "TaskGraph":
    """Starts one for each numbered brief. One whose reply cannot be read is asked once more."""
    from pilothouse.core.agents.task_graph import TaskGraph  # Late, for a quick start.

    tasks = [
        Assignment(
            id=f"reviewer-{number}",
            agent="reviewer",
            prompt=brief,
            output_schema=_REPLY_SCHEMA,
            literal=True,
        )
        for number, brief in briefs.items()
    ]
    graph = TaskGraph(runtime)
    graph.add(tasks, AgentDefinition("reviewer", purpose, prompt("reviewer/system"), TOOLS))
    return graph


async def _ask_reviewers(runtime: Runtime, purpose: str, briefs: list[str]) -> list[str]:
    """Returns the replies of those that got to the end."""
    graph = start_reviewers(runtime, purpose, dict(enumerate(briefs, 1)))
    await graph.wait()
    await runtime.budget.require_some_left()

    outcomes = [graph.outcomes[id] for id in graph.tasks]
    replies = [outcome.text for outcome in outcomes if outcome.text]
    if not replies:
        raise UserError(f"The reviewer did not finish. {outcomes[0].reason}")
    return replies


def _last_report(reply: str) -> dict[str, Any]:
    reports = [
        value for value in json_values(reply) if isinstance(value, dict) and "findings" in value
    ]
    return reports[-1] if reports else {}


def _read_judgements(reply: str, plan_state: PlanState) -> list[_Judgement]:
    """Passes over what is unclear, and over checks that the person has settled."""
    written = _last_report(reply).get("checks")
    judgements: dict[str, _Judgement] = {}
    for fields in written if isinstance(written, list) else []:
        if not isinstance(fields, dict):
            continue
        id = plan_state.id_for(str(fields.get("id")))
        progress = plan_state.checks.get(id)
        holds = _HOLDS.get(str(fields.get("holds")).lower())
        if progress is None or progress.is_settled_by_person or holds is None:
            continue
        # If the reviewer says both, the objection stands.
        if id not in judgements or not holds:
            evidence = one_line(str(fields.get("evidence") or ""), 1000)
            judgements[id] = _Judgement(progress, holds, evidence)
    return list(judgements.values())


def _as_finding(judgement: _Judgement) -> Finding:
    check = judgement.progress.check
    evidence = f"{check.id} does not hold ({one_line(check.condition)}). {judgement.evidence}"
    return Finding(id="", severity="high", evidence=evidence.strip())


def read_findings(reply: str) -> list[Finding]:
    """A reply that holds no report is quoted, as one finding."""
    report = _last_report(reply)
    if not isinstance(report.get("findings"), list):
        return [Finding(id="", severity="unrated", evidence=one_line(reply, 3000))]
    findings = [_read_finding(written) for written in report["findings"]]
    questions = report.get("questions") or []
    for question in questions if isinstance(questions, list) else [questions]:
        findings.append(Finding(id="", severity="question", evidence=one_line(str(question), 1000)))
    return findings


def _read_finding(written: Any) -> Finding:
    fields = written if isinstance(written, dict) else {}
    evidence = str(fields.get("evidence") or written)
    # Some models give the place in fields of its own.
    path = fields.get("path") or fields.get("file")
    if path and fields.get("line") and f"{path}:{fields['line']}" not in evidence:
        evidence = f"{path}:{fields['line']} {evidence}"
    return Finding.model_validate(
        {
            "id": "",
            "severity": _SEVERITIES.get(str(fields.get("severity")).lower(), "unrated"),
            "evidence": one_line(evidence, 1000),
            "fix": one_line(str(fields.get("fix") or ""), 1000),
        }
    )


def _numbered(findings: list[Finding], after: int) -> tuple[Finding, ...]:
    distinct = dict.fromkeys(findings)
    ranked = sorted(distinct, key=lambda finding: WORST_FIRST.index(finding.severity))
    return tuple(
        finding.model_copy(update={"id": f"F-{number}"})
        for number, finding in enumerate(ranked, after + 1)
    )
