"""Offers the person a check for the project, once, and again if it turns out to be slow."""

from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.checks.change import TreeChange
from pilothouse.core.checks.installed import lacks_a_program
from pilothouse.core.checks.obligations import test_commands
from pilothouse.core.checks.project_check import OFF, SLOW_SECONDS
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.proof.judges import is_source
from pilothouse.core.protocol.proof import Proof
from pilothouse.core.protocol.questions import Answer, CheckOffer, ProjectCheckQuestion

_MOST_OFFERS: Final = 4


async def offer_project_check(runtime: Runtime, change: TreeChange) -> None:
    project_check = runtime.shared.project_check
    if project_check.is_decided or not project_check.may_be_offered or not runtime.is_watched:
        return
    if not any(is_source(file.path) for file in change.files):
        return
    question = await _first_offer(runtime)
    while question and not project_check.is_decided:
        answer = await runtime.questions.ask(question)
        if answer is None:
            return
        try:
            _take_answer(runtime, question, answer)
        except UserError as error:  # The command was no check, or the choice cannot be saved.
            runtime.journal.notify(str(error), "warning")


async def offer_to_keep_slow_check_for_plans(runtime: Runtime, proof: Proof) -> None:
    project_check = runtime.shared.project_check
    checks = [check for check in proof.checks if check.source == "project"]
    seconds = sum(check.seconds for check in checks)
    if seconds <= SLOW_SECONDS or not (project_check.can_be_made_plans_only and runtime.is_watched):
        return
    offers = tuple(CheckOffer(command=check.command, source="in use") for check in checks)
    question = ProjectCheckQuestion(offers=offers, slow_seconds=seconds, is_in_use=True)
    if answer := await runtime.questions.ask(question):
        try:
            project_check.keep_for_plans(answer.choice == "use")
        except UserError as error:
            runtime.journal.notify(str(error), "warning")


async def _first_offer(runtime: Runtime) -> ProjectCheckQuestion | None:
    offers = {}
    slow_seconds = None
    runs = test_commands(runtime.state.proof.request.runs, runtime.workspace.files)
    for command, run in runs.items():
        access = run.invocation.access
        offers[command] = CheckOffer(
            command=command, source="the model's last test run", access=access
        )
        if run.result.seconds > SLOW_SECONDS:
            slow_seconds = run.result.seconds
        break
    for offer in runtime.shared.project_check.offers():
        if not await lacks_a_program(offer.command, runtime.workspace):
            offers.setdefault(offer.command, offer)
    if not offers:
        return None
    shown = tuple(offers.values())[:_MOST_OFFERS]
    return ProjectCheckQuestion(offers=shown, slow_seconds=slow_seconds)


def _take_answer(runtime: Runtime, question: ProjectCheckQuestion, answer: Answer) -> None:
    project_check = runtime.shared.project_check
    if answer.choice != "use":
        project_check.choose(OFF)
        return
    first = question.offers[0]
    command = answer.text or first.command
    access = next((offer.access for offer in question.offers if offer.command == command), None)
    is_slow = question.slow_seconds is not None and command == first.command
    project_check.choose(command, access=access, plans_only=True if is_slow else None)
