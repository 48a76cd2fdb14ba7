"""Stored keys in a session, and the commands behind set-up and the picker."""

import json

import pytest

from pilothouse.core.protocol.commands import SetModel, ShowUsualModels, TryProvider
from pilothouse.core.providers.offers import chat_entries
from support.script import Fails, bash, call, says

KEY = "good-key-7Hq2Lm9Xw4"
OTHER_KEY = "other-key-3Zr8Tn5Vc1"


def store(bench, provider, key, host=""):
    bench.home.mkdir(exist_ok=True)
    record = {"provider": provider, "host": host, "key": key}
    (bench.home / "keys.json").write_text(json.dumps({"version": 1, "keys": [record]}))


async def tries(session, **fields):
    session.send(TryProvider(**{"provider": "compat", **fields}))
    return await session.until("provider_tried")


async def test_the_model_cannot_get_at_the_key_file(bench, with_and_without_sandbox):
    store(bench, "xai", KEY)
    path = bench.home / "keys.json"
    (bench.root / "link").symlink_to(path)
    bench.put("peek.sh", f"env; cat {path}")
    batch = bash("sh peek.sh"), call("read", path=str(path)), call("read", path="link")
    session = await bench.use(*batch, approval="auto", allow=f"read({bench.home}/**)")
    assert all("holds the user's API keys" in output for output in session.outputs[1:])
    is_sandboxed = bench.environ["PILOTHOUSE_SANDBOX"] == "on"
    assert ("[REDACTED" in session.outputs[0]) is not is_sandboxed
    assert KEY not in bench.server.requests[-1].text + bench.log.read_text()


async def test_a_gateways_key_goes_to_no_other_host(bench):
    store(bench, "anthropic", KEY, host="gateway.invalid")
    await bench.run(says("Hello."), model="anthropic/mock")
    assert "x-api-key" not in bench.server.requests[-1].headers
    async with bench.open(model="anthropic/mock", base_url=None) as session:
        assert "pilothouse login anthropic" in session.of("ready")[0].model_problem


async def test_a_variable_beats_a_stored_key_even_when_it_is_refused(bench):
    store(bench, "compat", KEY)
    bench.server.key = KEY
    bench.environ["COMPAT_API_KEY"] = OTHER_KEY
    async with bench.open(says("Hello.")) as session:
        assert "Set COMPAT_API_KEY" in (await session.turn()).reason
        assert "until you unset it" in (await tries(session, key=KEY)).key_note
        assert (await session.turn()).status == "done"


async def test_a_key_that_is_stored_from_a_shell_mends_a_running_session(bench):
    store(bench, "compat", OTHER_KEY)
    bench.server.key = KEY
    async with bench.open(says("Hello.")) as session:
        assert "pilothouse login compat" in (await session.turn()).reason
        store(bench, "compat", KEY)
        assert (await session.turn()).status == "done"


async def test_a_bad_key_does_not_pass_on_the_strength_of_the_stored_one(bench):
    store(bench, "compat", KEY)
    bench.server.key = KEY
    async with bench.open() as session:
        for model in ("", "compat/mock"):
            tried = await tries(session, key=OTHER_KEY, model=model)
            assert tried.outcome == "bad_key"
            assert OTHER_KEY not in tried.problem
    assert OTHER_KEY not in (bench.home / "keys.json").read_text()


async def test_only_a_refusal_of_the_key_itself_counts_against_it(bench):
    outcomes = {401: "bad_key", 403: "no_list", 404: "no_list", 500: "failed"}
    async with bench.open() as session:
        for status, outcome in outcomes.items():
            bench.server.list_status = status
            assert (await tries(session, key=KEY)).outcome == outcome
        assert not (bench.home / "keys.json").exists()
        bench.server.summary = Fails(403)
        assert (await tries(session, key=KEY, model="compat/mock")).outcome == "failed"
        assert (await tries(session, key=KEY, untested=True)).key_note


@pytest.mark.parametrize(
    ("region", "address"),
    [("eu-west-1", "https://bedrock-mantle.eu-west-1.api.aws/anthropic/v1"), ("a.b/c", None)],
)
async def test_a_region_makes_a_clouds_address(bench, region, address):
    async with bench.open() as session:
        # Bedrock has no list to ask for, so nothing is sent.
        fields = {"provider": "bedrock", "address_fields": {"region": region}, "key": KEY}
        assert (await tries(session, **fields)).base_url == address


async def test_only_a_model_that_has_answered_becomes_a_recent_one(bench):
    await bench.run(says("Hello."), model="compat/good:high")
    await bench.run(Fails(404), model="compat/typo")
    async with bench.open(fallback_model="compat/spare") as session:
        session.send(ShowUsualModels())
        shown = await session.until("usual_models_shown")
    assert [(offer.name, offer.role, offer.thinking) for offer in shown.offers] == [
        ("compat/mock", "in use", ""),
        ("compat/good", "recent", "high"),
        ("compat/spare", "fallback", ""),
    ]
    assert shown.providers == {"compat": None}


async def test_a_fallback_that_lacked_the_same_key_is_there_once_it_is_given(bench):
    options = {"model": "xai/mock", "base_url": None, "fallback_model": "xai/spare"}
    async with bench.open(Fails(404), says("Hello."), **options) as session:
        session.send(SetModel(model="xai/mock", base_url=bench.server.url))
        assert (await session.turn()).status == "done"
        assert session.of("ready")[-1].other_addresses == {"xai": bench.server.url}


async def test_a_default_at_the_usual_address_drops_the_one_that_was_saved(bench):
    bench.configure(f'[providers.xai]\nbase_url = "{bench.server.url}"\n')
    store(bench, "xai", KEY)
    async with bench.open() as session:  # No turn is run, so nothing is sent there.
        session.send(SetModel(model="xai/mock", base_url="https://api.x.ai/v1", save=True))
        await session.until("notice", lambda notice: "default" in notice.text)
    assert "base_url" not in (bench.home / "config.toml").read_text()


async def test_a_mistyped_address_does_not_give_way_to_the_providers_own(bench):
    # Bedrock has no list to ask for, so nothing is sent even if this breaks.
    bench.environ["AWS_REGION"] = "eu-west-1"
    async with bench.open(model="bedrock/anthropic.mock", base_url="htp://gateway") as session:
        assert "is not an address" in (await tries(session, provider="bedrock", key=KEY)).problem


async def test_an_address_keeps_the_password_that_set_up_does_not_show(bench):
    with_password = bench.server.url.replace("//", "//me:password123@")
    async with bench.open(base_url=with_password) as session:
        shown = next(each for each in session.of("ready")[0].providers if each.name == "compat")
        assert shown.other_address == bench.server.url
        assert (await tries(session, base_url=shown.other_address)).base_url is None


def test_a_list_offers_the_newest_chat_models_first():
    created = {"gpt-4o": 1, "whisper-1": 2, "gpt-5": 4, "text-embedding-3": 3, "gpt-image-1": 5}
    entries = {name: {"created": time} for name, time in created.items()}
    assert list(chat_entries(entries)) == ["gpt-5", "gpt-4o"]
