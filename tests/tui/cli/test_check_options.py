"""`--check` and `--require`, on the commands that run a model."""

import pytest

from pilothouse.core.agents.schedules import stored_schedules
from pilothouse.core.client.launching import new_session_launch
from pilothouse.core.protocol.commands import SetCheck
from pilothouse.core.settings.home import Home
from pilothouse.tui.cli.arguments import options_from, parse
from support import shop
from support.bench import json_lines
from support.script import calls, says


@pytest.mark.parametrize("command", [[], ["run"], ["goal"], ["workflow", "run", "steps.yaml"]])
def test_each_kind_of_run_takes_them_as_settings(command):
    args = parse([*command, "--check", "make lint", "--check", "auto", "--require", "proved"])
    assert options_from(args, {}) == {"check": ["make lint", "auto"], "require": "proved"}


def test_a_run_that_ends_below_the_required_verdict_is_unfinished(bench, server):
    shop.open_shop(bench, red=False)
    server.will(calls(shop.REFACTOR), says("Done."), says("It needs no new test."))
    options = ("--approval", "auto", "--check", shop.CHECK, "--require", "proved")
    done = bench.headless("--json", *options, "tidy up")
    result = json_lines(done.stdout)[-1]
    assert (done.returncode, result["proof"]["verdict"]) == (4, "checked")


async def test_a_new_session_keeps_them_until_another_check_is_chosen(bench):
    async with bench.open(check=["make test"], require="proved") as session:
        kept = new_session_launch(bench.launch(), session.engine.dispatcher.ready(), None).options
        assert (kept["check"], kept["require"]) == (["make test"], "proved")

        session.send(SetCheck(command="make all"))
        await session.engine.is_idle()
        launch = new_session_launch(bench.launch(), session.engine.dispatcher.ready(), None)
    async with bench.open(options=launch.options) as session:
        assert session.of("ready")[0].checks == ("make all",)


def test_a_schedule_keeps_them(bench):
    options = ("--check", "make test", "--require", "checked")
    session = bench.detached("--at", "2h", "--max-steps", "5", *options, "tidy up")
    try:
        (stored,) = stored_schedules(Home.find(bench.environ))
        assert (stored.options["check"], stored.options["require"]) == (["make test"], "checked")
    finally:
        bench.command("schedules", "cancel", session)
