import pytest

from pilothouse.core.protocol import entries
from pilothouse.core.protocol.questions import TrustQuestion
from pilothouse.core.session.budget_state import BudgetState

TURN = entries.TurnStarted()
STEP = entries.Starting(work="step", subject="mock")
NOTICE = entries.Notice(text="Overloaded.")
RESTART = entries.EngineRestarted()
ASKED = entries.QuestionAsked(question=TrustQuestion(files={}, changed=False))
CUT_OFF_CALL = entries.ToolFinished(
    call_id="1", name="bash", ok=False, outcome="interrupted", output=""
)
END = entries.Result(status="interrupted", session="s", text="", usage={}, cost_usd=None)

CASES = {
    "killed in an outage": ({1: TURN, 2: STEP, 10: NOTICE, 601: RESTART}, 600),
    "killed after an outage": ({1: TURN, 2: STEP, 10: NOTICE, 500: NOTICE, 501: STEP}, 500),
    "killed in a command": ({1: TURN, 2: STEP, 300: CUT_OFF_CALL, 301: RESTART}, 300),
    "killed in a question": ({1: TURN, 3: ASKED, 900: RESTART}, 2),
    "killed between turns": ({1: TURN, 2: STEP, 3: END, 900: RESTART}, 1),
    "opened the next day": (
        {1: TURN, 2: STEP, 90_000: CUT_OFF_CALL, 90_001: END, 90_002: TURN, 90_003: STEP},
        2,
    ),
}


@pytest.mark.parametrize(("log", "seconds"), CASES.values(), ids=CASES)
def test_a_new_engine_is_charged_the_time_that_the_old_one_worked(log, seconds):
    budget = BudgetState()
    for at, entry in log.items():
        budget.apply(entry.model_copy(update={"at": at}))
    assert budget.used["time"] == seconds
