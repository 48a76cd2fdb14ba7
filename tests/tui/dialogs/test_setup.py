"""Setting up a provider, from a home with nothing in it."""

import json

from textual import events

from support.screen import at_the_workbench
from support.script import says

KEY = "good-key-7Hq2Lm9Xw4"
BAD_KEY = "bad-key-3Zr8Tn5Vc1"
NO_MODEL = {"model": None, "base_url": None}


async def pastes(person, text, *keys):
    person.app.post_message(events.Paste(text))
    await person.pilot.pause()
    await person.press(*keys)


def files_with(bench, text):
    files = (path for path in bench.home.rglob("*") if path.is_file())
    return [path.name for path in files if text.encode() in path.read_bytes()]


async def test_a_bad_key_is_refused_and_a_good_one_leads_to_a_first_answer(bench):
    bench.server.key = KEY
    bench.environ["ANTHROPIC_BASE_URL"] = bench.server.url
    options = {**NO_MODEL, "opening": "hello", "debug": True}
    async with at_the_workbench(bench, says("Hello back."), **options) as person:
        await person.sees("Watch the demo")
        await pastes(person, "sk-ant-api03-Ab1Cd2Ef3Gh4Ij5Kl6Mn7")
        await person.sees("looks like a key")
        await person.press("enter")
        await person.sees("as ANTHROPIC_BASE_URL says")
        await pastes(person, BAD_KEY, "enter")
        await person.sees("The key was refused")
        assert BAD_KEY not in person.screen

        await pastes(person, f"{KEY}\n")
        await person.sees(f"{len(KEY)} characters")
        assert KEY not in person.screen
        await person.press("enter")
        await person.sees("200k")
        await person.press("enter")
        await person.sees("Requests for anthropic go to")
        await person.press("enter")
        await person.sees("Hello back.")
    assert (bench.home / "config.toml").read_text().endswith('model = "anthropic/mock"\n')
    assert files_with(bench, KEY) == ["keys.json"]
    assert files_with(bench, BAD_KEY) == []


async def test_a_server_of_ones_own_is_asked_for_a_key_only_if_it_wants_one(bench):
    bench.server.key = KEY
    async with at_the_workbench(bench, **NO_MODEL) as person:
        await person.sees("Watch the demo")
        await pastes(person, "any chat", "enter")
        await pastes(person, "no address", "enter")
        await person.sees("is not an address")
        await person.press("ctrl+u")
        await pastes(person, bench.server.url, "enter")
        await person.sees("Paste your API key")
        await pastes(person, KEY, "enter")
        await person.sees("The key works")
        await person.press("o", "t", "enter")
        await person.sees("compat/other is now your default")
    assert bench.server.url in (bench.home / "config.toml").read_text()


async def test_a_cloud_with_no_list_has_its_key_tested_by_a_request(bench):
    bench.server.key = KEY
    async with at_the_workbench(bench, model="bedrock/anthropic.mock", base_url=None) as person:
        await person.sees("The name of your region")
        await pastes(person, "eu-west-1", "enter", "tab")
        await pastes(person, bench.server.url, "enter")
        await pastes(person, BAD_KEY, "enter")
        await person.sees("One short request")
        await person.press("enter")
        await person.sees("The key was refused")
        assert not (bench.home / "keys.json").exists()
        await pastes(person, KEY, "enter")
        await person.sees("One short request")
        await person.press("enter")
        await person.sees("bedrock/anthropic.mock is now your default")
    (record,) = json.loads((bench.home / "keys.json").read_text())["keys"]
    assert (record["host"], record["key"]) == ("127.0.0.1", KEY)


async def test_a_clouds_field_takes_a_whole_address_and_a_bad_key_keeps_the_models_name(bench):
    bench.server.key = KEY
    async with at_the_workbench(bench, **NO_MODEL) as person:
        await person.sees("Set up a model")
        await pastes(person, "azure", "enter")
        await pastes(person, "East US", "enter")
        await person.sees("That is not the name of a resource")
        await person.press("escape", "enter")
        await pastes(person, bench.server.url, "enter")
        await pastes(person, BAD_KEY, "enter")
        await person.sees("One short request")
        await pastes(person, "my-deployment", "enter")
        await person.sees("The key was refused")
        await pastes(person, KEY, "enter")
        await person.sees("One short request")
        await person.press("enter")
        await person.sees("azure/my-deployment is now your default")
