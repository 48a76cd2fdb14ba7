"""What a reviewer of a plan's work is shown, and the background for one of any other changes.

- It gets the person's words, the approved plan, the agent's changes and the engine's results.
- It never gets the model's account of its work: no reply, no note on a task and no claim.
- The changes go back to the start of the request, since a test may have been bent before approval.
  What the person changed meanwhile is left out.
- Each part has a share of the window. One that is longer is cut, and names a file with the whole.
"""

from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean, one_line
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.messages.tokens import BYTES_PER_TOKEN
from pilothouse.core.plans.outline import decision_lines
from pilothouse.core.plans.progress import CheckProgress
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.session.places import describe_place
from pilothouse.core.session.proof_state import ProofState
from pilothouse.core.session.state import State
from pilothouse.core.system.checkpoint_store import UNKEPT
from pilothouse.core.system.git import GitError
from pilothouse.core.undo.changes import NetChange, as_diffs, net_changes

_DIFF_SHARE: Final = 0.4
_OTHER_SHARE: Final = 0.08
"""For each of the request, the later messages, the plan, the results and the checks to judge."""
_MESSAGES_IN_BACKGROUND: Final = 10
_MOST_DIFFS: Final = 300
_LEAST_BYTES_PER_DIFF: Final = 600


async def work_brief(runtime: Runtime) -> str:
    """Raises `UserError` if there is nothing to review, or the changes cannot be read."""
    state = runtime.state
    approved = state.plan_state.approved
    assert approved is not None
    assert runtime.router.main is not None
    await runtime.fit_to(runtime.router.main)
    room = runtime.window.room * BYTES_PER_TOKEN

    def fitted(text: str) -> str:
        return _cut_to(runtime, text, int(room * _OTHER_SHARE))

    checks = state.plan_state.checks
    to_judge = [id for id, progress in checks.items() if progress.is_for_a_reviewer]
    diff = await _describe_changes(runtime, int(room * _DIFF_SHARE))
    if not diff and not to_judge:
        raise UserError(_nothing_to_review(runtime))

    request, *later_messages = _words_of_the_person(state)
    brief = prompt(
        "reviewer/work",
        request=fitted(request),
        later=fitted("\n---\n".join(later_messages)) or "Nothing.",
        plan=fitted(approved.text),
        results=fitted(_describe_results(state)),
        diff="\n".join([*_blind_spots(runtime), diff or "No file was changed."]),
    )
    if to_judge:
        conditions = "\n".join(f"- {id}: {checks[id].check.condition}" for id in to_judge)
        brief += f"\n\n{prompt('reviewer/judge', checks=fitted(conditions))}"
    return brief


def background(runtime: Runtime, room_for_each: int) -> list[str]:
    """Returns what the session knows of the work, if anything, as tagged pieces of a brief."""
    state = runtime.state
    plan_state = state.plan_state
    messages = list(state.user_messages.values())[-_MESSAGES_IN_BACKGROUND:]
    pieces = {"developer_said": "\n---\n".join(messages)}
    if plan_state.approved and plan_state.closed != "discarded":
        pieces["approved_plan"] = plan_state.approved.text
    if state.proof.latest:
        pieces["results_of_checks"] = "\n".join(_verdict_lines(state.proof))
    pieces["findings_dismissed_by_developer"] = "\n".join(
        f"- {describe_place(finding.place)} {one_line(finding.text, 200)}"
        for finding in state.comments.dismissed
    )
    return [
        f"<{tag}>\n{_cut_to(runtime, text, room_for_each)}\n</{tag}>"
        for tag, text in pieces.items()
        if text
    ]


def _first_turn(state: State) -> int:
    """Returns the turn that began the plan's request. A revision may be approved in a later one."""
    request = state.proof.request_of_plan
    assert request is not None
    return min(request.first_turn, state.plan_state.first_turn)


def _words_of_the_person(state: State) -> list[str]:
    """Returns the request, and then all that the person has said since."""
    first_turn = _first_turn(state)
    texts = [text for id, text in state.user_messages.items() if id > first_turn]
    if not texts:
        texts.append("Only the plan below, which they gave as a file.")
    answers = [decision for decision in state.plan_state.later_decisions if decision.by == "person"]
    if answers:
        texts.append(f"Their answers to questions:\n{decision_lines(answers)}")
    return texts


def _describe_results(state: State) -> str:
    lines = _verdict_lines(state.proof)
    for id, task in state.plan_state.tasks.items():
        if task.state != "done":
            lines.append(f"Task {id} is {task.state}.")
    lines += map(_check_line, state.plan_state.checks.values())
    return "\n".join(lines)


def _verdict_lines(proof_state: ProofState) -> list[str]:
    proof = proof_state.latest
    if proof is None:
        lines = ["No verdict was reached."]
    else:
        when = ", from before the last change" if proof_state.is_stale else ""
        lines = [f"Verdict{when}: {proof.verdict}. {proof.summary}".strip(), *proof.reasons]
        lines += [f"Caution ({caution.kind}): {caution.text}" for caution in proof.cautions]
        if proof.proved_by:
            lines.append(f"Failing without the change: {one_line(', '.join(proof.proved_by))}")
        if proof.old_failures:
            lines.append(f"Failing as before: {one_line(', '.join(proof.old_failures))}")
    if request := proof_state.request_of_plan:
        for verb, tests in (("fail", request.may_fail), ("be changed", request.may_change)):
            if tests:
                lines.append(f"The developer lets these {verb}: {', '.join(sorted(tests))}")
    return lines


def _check_line(progress: CheckProgress) -> str:
    check = progress.check
    if progress.is_settled_by_person and progress.status != "verified":
        return f"{check.id} was {progress.mark} by the developer."
    if not check.run:
        return f"{check.id} has no command."
    result = progress.result
    if result is None:
        return f"{check.id} has not run."
    outcome = "passed" if result.ok else f"failed, and {result.ending}"
    line = f"{check.id} {outcome}: `{one_line(check.run, 200)}`"
    if result.tests:
        line += f" ({result.tests.in_words})"
    if progress.baseline:
        line += f". Before the work it {'passed too' if progress.passed_before else 'failed'}."
    return line


async def _describe_changes(runtime: Runtime, room: int) -> str:
    """Returns the agent's changes as a diff of about `room` bytes at most, or "" for none."""
    workspace = runtime.workspace
    store = workspace.checkpoints.store
    await workspace.recorder.flush()
    first_turn = _first_turn(runtime.state)
    work = [piece for piece in runtime.state.file_changes.not_undone if piece.turn >= first_turn]
    try:
        # An ignored file may hold secrets, and is no part of the work.
        changes = await net_changes(store, work, runtime.state.file_changes.reverts)
        changes = [change for change in changes if not change.is_ignored]
        readable = [change for change in changes if UNKEPT not in (change.before, change.after)]
        shown = readable[:_MOST_DIFFS]
        diffs = await as_diffs(store, shown)
    except GitError as error:
        raise UserError(
            f"The changes cannot be listed ({error}). Ask for a review in words."
        ) from None

    patches = {
        change.path: f"{_header(change)}\n{diff.diff}"
        for change, diff in zip(shown, diffs, strict=True)
    }
    fitting = _share_out(runtime, patches, room)
    parts = [fitting[path] for path in sorted(fitting)]
    if left_out := [clean(change.path) for change in changes if change.path not in fitting]:
        names = _cut_to(runtime, "\n".join(left_out), room // 10)
        parts.append(f"Also changed, with no room for a diff:\n{names}")
    return "\n".join(parts)


def _header(change: NetChange) -> str:
    path = clean(change.path)
    old = f"a/{path}" if change.before else "/dev/null"
    new = f"b/{path}" if change.after else "/dev/null"
    header = f"--- {old}\n+++ {new}"
    if change.in_doubt:
        header += "\n\\ Some of this may be the developer's own edit."
    return header


def _share_out(runtime: Runtime, patches: dict[str, str], room: int) -> dict[str, str]:
    """Fits the smallest patches first, so that a lock file cannot crowd out a changed test."""
    fitting: dict[str, str] = {}
    for path in sorted(patches, key=lambda path: len(patches[path])):
        if room < _LEAST_BYTES_PER_DIFF:
            break
        share = max(_LEAST_BYTES_PER_DIFF, room // (len(patches) - len(fitting)))
        fitting[path] = _cut_to(runtime, patches[path], share)
        room -= len(fitting[path].encode())
    return fitting


def _cut_to(runtime: Runtime, text: str, size: int) -> str:
    """Keeps the head and the tail of a text of over `size` bytes, and says where the whole is."""
    if len(text.encode()) <= size:
        return text
    redacted = runtime.journal.redactor.redact(text)  # A cut could split a secret, and so hide it.
    return runtime.workspace.with_output_limit(size).shell.capture_text(redacted).text()


def _blind_spots(runtime: Runtime) -> list[str]:
    if runtime.workspace.checkpoints.off_reason:
        return ["Checkpoints are off, so what shell commands changed is not shown."]
    return []


def _nothing_to_review(runtime: Runtime) -> str:
    if reason := runtime.workspace.checkpoints.off_reason:
        return f"The changes cannot be listed ({reason}). Ask for a review in words."
    return "No file has changed under this plan, so there is nothing to review."
