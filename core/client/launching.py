"""Decides which session a client opens, and under which options."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.entries import ModelChanged
from pilothouse.core.protocol.live import Ready
from pilothouse.core.session.agents_state import WorkflowState
from pilothouse.core.session.log import Log
from pilothouse.core.session.rewind import stored_entries
from pilothouse.core.session.store import find_log, logs_in, starting_folder
from pilothouse.core.session.worktree_record import has_worktree_record
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch

_MODEL_OPTIONS: Final = {"model", "base_url"}
_OPENING_ENTRIES: Final = 40
"""A session began with a workflow if the workflow is among this many of its first entries."""


def next_launch(launch: Launch, ready: Ready) -> Launch:
    """Returns the launch for a session that follows the one that sent `ready`.

    It inherits the folder, the trust and the options that still apply. What was meant for the
    first session alone, such as a plan file or its approval in advance, is left behind.
    """
    return Launch(
        cwd=ready.project_folder,
        environ=launch.environ,
        options=ready.options,
        trust=ready.trust,
        trusted_digest=ready.trusted_digest,
        debug=launch.debug,
        offers_check=launch.offers_check,
    )


def revived_launch(launch: Launch, ready: Ready) -> Launch:
    """Returns the launch that takes over if the engine that sent `ready` dies."""
    return replace(
        next_launch(launch, ready),
        resume=ready.session,
        revived=True,
        attended=launch.attended,
        detached=launch.detached,
        approve_plan=launch.approve_plan,
        keep_jobs=launch.keep_jobs,
    )


def new_session_launch(launch: Launch, ready: Ready, model: ModelChanged | None) -> Launch:
    """Returns the launch for an empty session with the same `model` as the one before."""
    launch = next_launch(launch, ready)
    if model is None or "model" in launch.options:
        return launch
    # A model that was chosen during the session is in its log, which the new one does not read.
    model_options = model.model_dump(include=_MODEL_OPTIONS, exclude_none=True)
    return replace(launch, options={**launch.options, **model_options})


def resuming_launch(launch: Launch, ready: Ready, log: Path) -> Launch:
    """Returns the launch that leaves the session of `ready` for the one in `log`."""
    return _borrowing_launch(next_launch(launch, ready), log)


def joining_launch(launch: Launch, log: Path, *, is_running: bool) -> Launch:
    """Returns the launch that opens the session in `log` from a board that has `launch`."""
    if is_running:  # It keeps the options that it began with.
        launch = replace(launch, options={})
    return replace(_borrowing_launch(launch, log), offers_check=True)


def _borrowing_launch(launch: Launch, log: Path) -> Launch:
    folder = starting_folder(log)
    # That session has a model of its own, and trust was given to this folder only.
    options = {name: value for name, value in launch.options.items() if name not in _MODEL_OPTIONS}
    if folder != launch.cwd:
        options.pop("check", None)  # Its command was written for this folder.
    trust = launch.trust and folder == launch.cwd
    session = log.parent.name
    return replace(
        launch, cwd=folder, options=options, trust=trust, resume=session, borrows_options=True
    )


def workflow_launch(launch: Launch, file: Path, *, fresh: bool, scheduled: bool) -> Launch:
    """Returns the launch that runs the workflow in `file`.

    If the last run of that file in this folder is unfinished, the launch resumes that session.
    It does not if the person chose a session or asked for a fresh run, or for a schedule, whose
    every run is fresh.
    """
    if launch.resumes or fresh or scheduled:
        return launch
    log = _latest_workflow_log(launch, str(file.resolve()))
    if log and launch.worktree and not has_worktree_record(log.parent):
        return launch
    if log and _has_unfinished_workflow(log):
        return replace(launch, resume=log.parent.name)
    return launch


def workflow_session(launch: Launch) -> str | None:
    """Returns the id of the session whose workflow is to get more steps.

    That is the session that the launch names, or else this folder's latest to run a workflow.
    """
    if launch.resume:
        return find_log(Home.find(launch.environ).sessions, launch.resume).parent.name
    log = _latest_workflow_log(launch, file=None)
    return log.parent.name if log else None


def parse_workflow_inputs(assignments: Sequence[str]) -> dict[str, str]:
    """Reads a workflow's inputs, each written as `NAME=VALUE`."""
    inputs = {}
    for assignment in assignments:
        name, equals_sign, value = assignment.partition("=")
        if not equals_sign:
            raise UserError(f"{assignment!r} is no input. Write it like NAME=VALUE.")
        inputs[name] = value
    return inputs


def _latest_workflow_log(launch: Launch, file: str | None) -> Path | None:
    """Returns the latest session in this folder that began with that workflow, or with any."""
    folder = launch.cwd.resolve()
    for log in logs_in(Home.find(launch.environ).sessions, folder):
        if _begins_with_workflow(log, file):
            return log
    return None


def _begins_with_workflow(log: Path, file: str | None) -> bool:
    """Any session may be asked about, so this reads only its start, and refuses no format."""
    opening = islice(Log(log).read(), _OPENING_ENTRIES)
    return any(entry.type == "steps_added" and file in (None, entry.file) for entry in opening)


def _has_unfinished_workflow(log: Path) -> bool:
    workflow = WorkflowState()
    for entry in stored_entries(log):
        workflow.apply(entry)
    return workflow.unfinished_file is not None
