"""Choosing a model."""

from support.screen import at_the_workbench
from support.script import (
    says,
)


async def test_set_up_leads_to_a_local_model_and_keeps_the_prompt(bench):
    options = {"model": None, "base_url": None, "opening": "hello"}
    async with at_the_workbench(bench, says("Hello back."), **options) as person:
        await person.sees("Watch the demo")
        await person.press("end", "up", "enter")
        await person.sees("address of its API")
        await person.press(*bench.server.url, "enter")
        await person.sees("other")
        await person.press("enter")
        await person.sees("compat/mock")
        await person.press("enter")
        await person.sees("Hello back.")
    assert 'model = "compat/mock"' in (bench.home / "config.toml").read_text()
