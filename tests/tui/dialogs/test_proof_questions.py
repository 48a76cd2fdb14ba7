"""The questions on the way to a verdict, and the project's check."""

from pilothouse.core.protocol.commands import SetCheck
from pilothouse.core.protocol.plans import Check, Plan, Task
from pilothouse.core.protocol.questions import (
    BlockerQuestion,
    CheckOffer,
    FailingQuestion,
    PlanQuestion,
    ProjectCheckQuestion,
    QuestionAsked,
    QuestionClosed,
    StuckQuestion,
)
from support.screen import with_a_puppet
from support.verdicts import DIFF, TEST

OFFERS = (
    CheckOffer(command="pytest -q", source="the model's last test run"),
    CheckOffer(command="npm test", source="package.json", access="network"),
)
CHECK = Check(id="VC-1", covers=("I-1",), condition="it adds", run="pytest", may_change=(TEST,))


async def answers(person, puppet, question, shown, keys):
    """Returns the choices and texts that the keys send, once the dialog shows all of `shown`."""
    puppet.commands.clear()
    puppet.plays(QuestionAsked(question=question))
    for text in shown:
        await person.is_asked(text)
    await person.press(*keys.split())
    puppet.plays(QuestionClosed(question=0, answer=None))
    await person.misses(shown[0])
    return [(answer.choice, answer.text) for answer in puppet.commands]


async def test_failing_work_can_be_accepted_only_if_the_engine_offers_that(bench):
    question = FailingQuestion(reasons=("It was skipped.",), tests=(TEST,), diff=DIFF)
    shown = ["It was skipped.", "tests/test_label.py", "-     assert label(1) == 'one'"]
    strict = question.model_copy(update={"choices": ("retry", "stop")})
    async with with_a_puppet(bench) as screen:
        assert await answers(*screen, question, shown, "a") == [("accept", "")]
        assert await answers(*screen, strict, shown, "a r g o enter") == [("retry", "go")]


async def test_single_tests_can_be_given_up_or_waived(bench):
    blocker = BlockerQuestion(
        choices=("allow", "go_on", "stop"), reason="It expects 90.", wrong_tests=(TEST,)
    )
    stuck = StuckQuestion(
        choices=("retry", "waive_tests", "waive", "edit", "stop"),
        check=CHECK,
        reason="VC-1 failed.",
        output="",
        old_failures=("test_old",),
    )
    async with with_a_puppet(bench) as screen:
        assert await answers(*screen, blocker, ["It expects 90.", TEST], "a") == [("allow", "")]
        assert await answers(*screen, stuck, ["test_old"], "o") == [("waive_tests", "")]


async def test_the_offer_of_a_check_takes_any_of_its_commands_or_another(bench):
    offer = ProjectCheckQuestion(offers=OFFERS)
    slow = ProjectCheckQuestion(offers=OFFERS[:1], slow_seconds=95, is_in_use=True)
    shown = ["From package.json  ! with network access"]
    async with with_a_puppet(bench, size=(80, 24)) as screen:
        assert await answers(*screen, offer, shown, "2") == [("use", "npm test")]
        assert await answers(*screen, offer, shown, "t enter g o enter") == [("use", "go")]
        assert await answers(*screen, slow, ["only at the end of plans"], "y") == [("use", "")]


async def test_the_tests_that_a_plan_may_change_show_without_scrolling(bench):
    tasks = tuple(Task(id=f"I-{number}", title="Work") for number in range(1, 40))
    question = PlanQuestion(version=1, plan=Plan(title="Long", tasks=tasks, checks=(CHECK,)))
    async with with_a_puppet(bench, size=(80, 24)) as screen:
        assert await answers(*screen, question, [TEST], "y") == [("approve", "")]


async def test_check_shows_the_projects_check_or_sets_it(bench):
    async with with_a_puppet(bench, checks=("make test",)) as (person, puppet):
        await person.sends("/check")
        await person.sees("$ make test")
        for arguments in ("pytest -k 'a  b'", "off", "--plans", "--plans tox", "--plan tox"):
            await person.sends(f"/check {arguments}")
        await person.sees("There is no option --plan.")
    assert [command.model_copy(update={"ticket": 0}) for command in puppet.commands] == [
        SetCheck(command="pytest -k 'a  b'"),
        SetCheck(command="off"),
        SetCheck(command="make test", plans_only=True),
        SetCheck(command="tox", plans_only=True),
    ]
