from pilothouse.core.protocol.commands import SetModel
from support.script import Fails, says


def models_asked(bench):
    return [request.body["model"] for request in bench.server.requests]


async def test_fallback_and_role_models_stay_when_the_first_model_cannot_be_made(bench):
    bench.configure(f'[providers.compat]\nbase_url = "{bench.server.url}"\n')
    settings = {"fallback_model": "compat/spare", "plan_model": "compat/planner", "mode": "plan"}
    replies = Fails(402), says("Spare.")
    async with bench.open(*replies, model="anthropic/no-key", base_url=None, **settings) as session:
        assert session.of("ready")[0].model is None
        session.send(SetModel(model="compat/mock"))
        assert (await session.turn()).text == "Spare."
    assert models_asked(bench) == ["planner", "spare"]


async def test_a_fallback_that_fails_like_the_first_model_does_not_keep_the_session_shut(bench):
    settings = {"model": "anthropic/one", "fallback_model": "anthropic/two", "base_url": None}
    async with bench.open(**settings) as session:
        assert "ANTHROPIC_API_KEY" in session.of("ready")[0].model_problem
        assert "fallback_model anthropic/two is left out" in session.notices
