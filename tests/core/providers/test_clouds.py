"""Holds each cloud's URL, key header and body to what the vendor's SDK would send.

The SDKs are given made-up keys and a transport that opens no connection.
"""

import json

import pytest

from pilothouse.core.messages.types import Request, User
from pilothouse.core.providers.endpoint import ModelName, find_endpoint
from pilothouse.core.providers.wires.table import WIRES
from pilothouse.core.settings.presets import PRESETS
from support.script import Fails, bash, calls, says

KEY = "made-up"
ENTRA_TOKEN = "eyJ.made-up"
GOOGLE_TOKEN = "ya29.made-up"
MODEL = "a-model@20260101"


def claude(client_class, **options):
    def send(http):
        import anthropic

        client = getattr(anthropic, client_class)(http_client=http, **options)
        client.messages.create(model=MODEL, max_tokens=1, messages=[], stream=True)

    return send


def gpt_on_bedrock(http):
    import openai
    from openai.providers import bedrock

    client = openai.OpenAI(provider=bedrock(region="us-east-2", api_key=KEY), http_client=http)
    client.responses.create(model=MODEL, input="", stream=True)


def gpt_on_azure(**credential):
    def send(http):
        import openai

        client = openai.AzureOpenAI(api_version="2025-04-01", http_client=http, **credential)
        client.responses.create(model=MODEL, input="", stream=True)

    return send


def gemini_on_vertex(http):
    from google import genai
    from google.oauth2.credentials import Credentials

    options = {"httpx_client": http}
    client = genai.Client(
        vertexai=True, credentials=Credentials(GOOGLE_TOKEN), http_options=options
    )
    list(client.models.generate_content_stream(model=MODEL, contents="a"))


MANTLE = claude("AnthropicBedrockMantle", api_key=KEY)
VERTEX = claude("AnthropicVertex", access_token=GOOGLE_TOKEN)
FOUNDRY = claude("AnthropicFoundry", api_key=KEY)
DATED_AZURE = "https://shop.openai.azure.com/openai?api-version=2025-04-01"
ON_VERTEX = "ANTHROPIC_VERTEX_PROJECT_ID=shop CLOUD_ML_REGION"
ON_AZURE = (
    f"AZURE_OPENAI_ENDPOINT=https://shop.openai.azure.com AZURE_OPENAI_BASE_URL={DATED_AZURE}"
)


@pytest.mark.parametrize(
    ("provider", "variables", "key", "send"),
    [
        (
            "anthropic",
            f"ANTHROPIC_BASE_URL=https://gw.test/a ANTHROPIC_AUTH_TOKEN={KEY}",
            KEY,
            claude("Anthropic"),
        ),
        ("bedrock", "AWS_REGION=us-east-1", KEY, MANTLE),
        ("bedrock", "AWS_REGION=a ANTHROPIC_BEDROCK_MANTLE_BASE_URL=https://gw.test", KEY, MANTLE),
        ("bedrock-openai", "AWS_DEFAULT_REGION=us-east-2", KEY, gpt_on_bedrock),
        ("vertex-claude", f"{ON_VERTEX}=global", GOOGLE_TOKEN, VERTEX),
        ("vertex-claude", f"{ON_VERTEX}=eu", GOOGLE_TOKEN, VERTEX),
        ("vertex-claude", f"{ON_VERTEX}=us-east5", GOOGLE_TOKEN, VERTEX),
        (
            "vertex-claude",
            f"{ON_VERTEX}=eu ANTHROPIC_VERTEX_BASE_URL=https://gw.test/v1",
            GOOGLE_TOKEN,
            VERTEX,
        ),
        ("vertex", "GOOGLE_CLOUD_PROJECT=shop", GOOGLE_TOKEN, gemini_on_vertex),
        (
            "vertex",
            "GOOGLE_CLOUD_PROJECT=a GOOGLE_CLOUD_LOCATION=us-west1",
            GOOGLE_TOKEN,
            gemini_on_vertex,
        ),
        ("azure", ON_AZURE, KEY, gpt_on_azure(api_key=KEY)),
        ("azure", ON_AZURE, ENTRA_TOKEN, gpt_on_azure(azure_ad_token=ENTRA_TOKEN)),
        ("azure-claude", "ANTHROPIC_FOUNDRY_RESOURCE=shop", KEY, FOUNDRY),
    ],
)
def test_a_request_goes_where_the_sdk_sends_it(monkeypatch, provider, variables, key, send):
    environ = dict(variable.split("=", 1) for variable in variables.split())
    for name, value in environ.items():
        monkeypatch.setenv(name, value)
    theirs = request_of_sdk(send)

    environ[PRESETS[provider].key_variable or "UNUSED"] = key
    endpoint = find_endpoint(provider, PRESETS, None, environ)
    wire = WIRES[endpoint.preset.wire](endpoint, ModelName(provider, MODEL))
    assert endpoint.url(wire.path) == str(theirs.url)
    ((header, value),) = endpoint.key_headers(key).items()
    assert theirs.headers[header] == value
    ours = json.loads(wire.body(Request("system", [User("a")])))
    for name in ("model", "anthropic_version", "stream"):
        assert (name in ours) == (name in json.loads(theirs.content))


def request_of_sdk(send):
    import httpx2

    seen = []

    def refuse(request):
        seen.append(request)
        return httpx2.Response(400, json={})

    with httpx2.Client(transport=httpx2.MockTransport(refuse)) as http:
        try:
            send(http)
        except Exception:
            if not seen:
                raise
    return seen[0]


def on_vertex(bench, gcloud):
    """Points Vertex at the mock, with a `gcloud` that runs this script."""
    program = bench.home.parent / "bin/gcloud"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\n{gcloud}\n")
    program.chmod(0o700)
    bench.environ |= {
        "PATH": f"{program.parent}:{bench.environ['PATH']}",
        "ANTHROPIC_VERTEX_BASE_URL": bench.server.url,
        "ANTHROPIC_VERTEX_PROJECT_ID": "shop",
        "CLOUD_ML_REGION": "global",
    }
    return {"model": "vertex-claude/mock", "base_url": None}


async def test_vertex_renews_its_token_and_marks_only_the_last_block_for_the_cache(bench, server):
    settings = on_vertex(bench, "echo x >> count; echo made-up-token-$(grep -c x count)")
    await bench.run(calls(bash("true")), Fails(401), says("Hi."), **settings)
    assert [request.headers["authorization"][-1] for request in server.requests] == ["1", "1", "2"]
    body = server.requests[-1].body
    assert "cache_control" not in body and "cache_control" in body["messages"][-1]["content"][-1]
    assert json.dumps(body["messages"]).count("cache_control") == 1


async def test_vertex_without_a_sign_in_says_how_to_get_one(bench):
    run = await bench.run(**on_vertex(bench, "exit 1"))
    assert "gcloud auth application-default login" in run.result.reason


@pytest.mark.parametrize(
    ("model", "field", "value"),
    [
        ("zai-coding/glm-4.7:off", "thinking", {"type": "disabled"}),
        ("moonshot/kimi-k2.6:off", "thinking", {"type": "disabled"}),
        ("qwen-coding/qwen3.6-plus:high", "enable_thinking", True),
        ("qwen/qwen3.6-plus:off", "enable_thinking", False),
    ],
)
async def test_a_plan_s_server_is_asked_to_think_in_its_own_words(bench, model, field, value):
    await bench.run(says("Hi."), model=model)
    assert bench.server.requests[0].body[field] == value
