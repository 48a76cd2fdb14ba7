"""The person's request to have some changes reviewed. `plans.py` has the rounds after a plan."""

from pilothouse.core.loop.runner import TurnRunner
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.spending import require_prices
from pilothouse.core.protocol.reviews import ReviewChanges
from pilothouse.core.session.command_replies import Work


async def review_changes(runtime: Runtime, runner: TurnRunner, command: ReviewChanges) -> None:
    """A scope that is wrong or empty is refused before any turn starts."""
    runner.require_idle()
    review = await prepare_review(runtime, command)
    runner.require_idle()  # A schedule may have come due meanwhile.
    await runner.start(review, command=command)


async def prepare_review(runtime: Runtime, command: ReviewChanges) -> Work:
    # Late, for a quick start.
    from pilothouse.core.agents.change_review import ChangeReview, find_changes

    await require_prices(runtime.router.all_models, runtime.window, runtime.budget.limits)
    scope, resolved = await find_changes(runtime, command.scope)
    return ChangeReview(runtime, scope, resolved).run
