import ssl

import pytest
import trustme

from pilothouse.core.protocol.replies import Usage
from pilothouse.core.providers import prices
from support.script import Fails, bash, calls, says
from support.server import ModelServer


async def test_a_provider_of_the_user_s_own_with_headers_and_a_key_command(bench):
    bench.environ |= {"TEAM": "blue", "WORK_PASS": "hidden"}
    bench.configure(f"""
        [providers.work]
        base_url = "{bench.server.url}"
        wire = "anthropic"
        key_variable = "WORK_PASS"
        key_command = "echo x >> count; echo noise >&2; echo made-up-key-$(wc -l < count)"
        headers = {{ X-Team = "team ${{TEAM}}" }}
    """)
    script = calls(bash("echo made-up-key-$((0 + 1)) $WORK_PASS")), Fails(401), says("Hi.")
    run = await bench.run(*script, model="work/mock", base_url=None)
    sent = [request.headers for request in bench.server.requests]
    assert [headers["x-api-key"][-1] for headers in sent] == ["1", "1", "2"]
    assert sent[0]["x-team"] == "team blue" and run.outputs[0].endswith("]")
    assert "made-up-key-1" not in bench.log.read_text()


async def test_a_key_command_that_fails_says_so(bench):
    run = await bench.run(providers={"compat": {"key_command": "exit 3"}})
    assert "exited with code 3" in run.result.reason and "key_command" in run.result.reason


@pytest.mark.parametrize("source", ["ca_bundle", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
async def test_a_private_authority_is_trusted_only_when_named(bench, source):
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    bundle = str(bench.put("ca.pem", authority.cert_pem.bytes()))
    bench.server = ModelServer(context)
    assert "ca_bundle setting" in (await bench.run()).result.reason
    bench.environ[source] = bundle
    run = await bench.run(says("Hi."), ca_bundle=bundle if source == "ca_bundle" else None)
    bench.server.stop()
    assert run.result.text == "Hi."


async def test_a_proxy_is_used_except_for_loopback(bench):
    # The mock stands in for the proxy, so the made-up name is never looked up.
    bench.environ["HTTP_PROXY"] = bench.server.url.removesuffix("/v1")
    await bench.run(says("Hi."), base_url="http://model.invalid/v1")
    await bench.run(says("Hi."))
    hosts = [request.headers["host"].partition(":")[0] for request in bench.server.requests]
    assert hosts == ["model.invalid", "127.0.0.1"]


async def test_window_and_price_come_from_the_server_unless_the_settings_say(bench):
    reply = says("Hi.", input_tokens=100_000)
    assert (await bench.run(reply)).result.cost_usd is None
    bench.server.tells = {"pricing": {"prompt": "0.000002", "completion": "0.00001"}}
    assert (await bench.run(reply)).result.cost_usd == pytest.approx(0.2001)
    bench.configure(
        '[models."compat/mock"]\ninput_price = 1\noutput_price = 10\ncontext_window = 150000'
    )
    run = await bench.run(reply)
    assert (
        run.result.cost_usd == pytest.approx(0.1001)
        and run.of("context_measured")[0].window == 150_000
    )


def test_cached_tokens_have_their_own_price():
    usage = Usage(input_tokens=3_000_000, cache_read_tokens=2_000_000, output_tokens=1_000_000)
    own = {"input_price": 1, "cache_read_price": 0.1, "output_price": 5}
    assert prices.cost(None, "mine", usage, own) == pytest.approx(6.2)
    assert prices.cost("anthropic", "claude-haiku-4-5", usage, {}) == pytest.approx(6.2)


async def test_a_local_server_that_seems_to_truncate_is_pointed_out(bench):
    run = await bench.run(says("Hi.", input_tokens=4096), prompt="some words " * 9000)
    assert "cutting the context short" in run.notices
