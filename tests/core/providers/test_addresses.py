"""Where a key goes, and in which header. Nothing here is sent to a hosted address."""

import pytest

from pilothouse.core.base.errors import UserError
from pilothouse.core.providers.endpoint import ModelName, find_endpoint, presets_with
from pilothouse.core.settings.presets import PRESETS
from pilothouse.core.settings.schema import ProviderSettings
from support.script import bash, calls, says

KEYS = {preset.key_variable: "made-up" for preset in PRESETS.values() if preset.key_variable}
AZURE = "https://shop.openai.azure.com"
DATED = "?api-version=2025-04-01-preview"


def endpoint_of(provider, base_url=None, **environ):
    return find_endpoint(provider, PRESETS, base_url, KEYS | environ)


@pytest.mark.parametrize(
    ("provider", "variable", "value", "root"),
    [
        ("openai", "OPENAI_BASE_URL", "https://gw.test/x/v1/", "https://gw.test/x/v1"),
        ("openai", "OPENAI_API_BASE", "https://gw.test", "https://gw.test"),
        ("openai", "OPENAI_BASE_URL", " ", "https://api.openai.com/v1"),
        ("anthropic", "ANTHROPIC_BASE_URL", "https://gw.test/a/", "https://gw.test/a/v1"),
        ("anthropic", "ANTHROPIC_BASE_URL", "https://gw.test/v1", "https://gw.test/v1"),
        ("anthropic", "ANTHROPIC_BASE_URL", "https://v1", "https://v1/v1"),
        ("anthropic", "ANTHROPIC_BASE_URL", "https://gw.test?a=b", "https://gw.test/v1?a=b"),
        ("anthropic", "OPENAI_BASE_URL", "https://gw.test", "https://api.anthropic.com/v1"),
        ("gemini", "GOOGLE_GEMINI_BASE_URL", "https://gw.test", "https://gw.test/v1beta"),
        ("groq", "GROQ_BASE_URL", "https://gw.test", "https://gw.test/openai/v1"),
        ("groq", "GROQ_BASE_URL", "http://openai", "http://openai/openai/v1"),
        ("azure", "AZURE_OPENAI_ENDPOINT", f"{AZURE}/", f"{AZURE}/openai/v1"),
        ("azure", "AZURE_OPENAI_ENDPOINT", f"{AZURE}/openai", f"{AZURE}/openai/v1"),
        ("azure", "AZURE_OPENAI_BASE_URL", AZURE, f"{AZURE}/openai/v1"),
        ("azure", "AZURE_OPENAI_ENDPOINT", f"{AZURE}/{DATED}", f"{AZURE}/openai{DATED}"),
        ("azure", "AZURE_OPENAI_RESOURCE_NAME", "shop", f"{AZURE}/openai/v1"),
        ("ollama", "OLLAMA_HOST", "box", "http://box:11434/v1"),
        ("ollama", "OLLAMA_HOST", "0.0.0.0", "http://127.0.0.1:11434/v1"),
        ("ollama", "OLLAMA_HOST", ":1", "http://127.0.0.1:1/v1"),
        ("ollama", "OLLAMA_HOST", '"box:1/a/"', "http://box:1/a/v1"),
        ("ollama", "OLLAMA_HOST", "https://box", "https://box/v1"),
        ("ollama", "OLLAMA_HOST", "::1", "http://[::1]:11434/v1"),
        ("ollama", "OLLAMA_HOST", "[::]:1", "http://[::1]:1/v1"),
    ],
)
def test_a_variable_is_read_as_its_vendor_reads_it(provider, variable, value, root):
    endpoint = endpoint_of(provider, **{variable: value})
    assert endpoint.base_url == root
    assert endpoint_of(provider, root, **{variable: value}).address_to_keep is None
    assert endpoint_of(provider, "http://a.test", **{variable: value}).base_url == "http://a.test"


@pytest.mark.parametrize(
    ("base_url", "url"),
    [
        (f"{AZURE}/openai/{DATED}", f"{AZURE}/openai/responses{DATED}&a=b"),
        (f"{AZURE}/openai/responses{DATED}", f"{AZURE}/openai/responses{DATED}&a=b"),
        (f"{AZURE}/openai/v1/#top", f"{AZURE}/openai/v1/responses?a=b"),
    ],
)
def test_a_path_goes_before_the_query(base_url, url):
    assert endpoint_of("azure", base_url).url("/responses?a=b") == url


@pytest.mark.parametrize(
    ("provider", "environ", "words"),
    [
        ("openai", {"OPENAI_BASE_URL": "gw.test/v1"}, "OPENAI_BASE_URL is not an address"),
        ("ollama", {"OLLAMA_HOST": "box:port"}, "OLLAMA_HOST is not an address"),
        ("bedrock", {}, "a region, such as us-east-1. Set AWS_REGION, or providers.bedrock.region"),
        ("bedrock", {"AWS_REGION": "other.test/"}, "not the name of a region"),
        ("bedrock", {"AWS_REGION": "a", "AWS_BEARER_TOKEN_BEDROCK": ""}, "needs a key"),
        ("vertex", {}, "Set GOOGLE_CLOUD_PROJECT"),
        ("vertex-claude", {"GOOGLE_CLOUD_PROJECT": "shop"}, "Set CLOUD_ML_REGION"),
        ("azure", {}, "needs a resource"),
        ("azure-claude", {"ANTHROPIC_FOUNDRY_RESOURCE": AZURE}, "Give the name alone"),
        ("anthropic", {"ANTHROPIC_CUSTOM_HEADERS": "a b: c"}, "ANTHROPIC_CUSTOM_HEADERS holds"),
    ],
)
def test_what_is_missing_or_unusable_is_named(provider, environ, words):
    with pytest.raises(UserError, match=words):
        endpoint_of(provider, **environ)


def test_a_region_in_the_settings_beats_the_environment():
    presets = presets_with({"bedrock": ProviderSettings(region="eu-west-1")})
    endpoint = find_endpoint("bedrock", presets, None, KEYS | {"AWS_REGION": "us-east-1"})
    assert "bedrock-mantle.eu-west-1." in endpoint.base_url and endpoint.is_default


def test_a_model_that_the_cloud_has_elsewhere_is_pointed_there():
    endpoint = endpoint_of("bedrock", AWS_REGION="us-east-1")
    endpoint.check_serves(ModelName("bedrock", "anthropic.claude-opus-5"))
    with pytest.raises(UserError, match=r"Write bedrock-openai/openai\.gpt-5\.5"):
        endpoint.check_serves(ModelName("bedrock", "openai.gpt-5.5"))


def test_a_gateway_gets_its_own_token_and_headers_and_no_other_address_does():
    environ = {
        "ANTHROPIC_BASE_URL": "https://gw.test",
        "ANTHROPIC_AUTH_TOKEN": "for-the-gateway",
        "ANTHROPIC_CUSTOM_HEADERS": "X-Team: a:b\nX-Key: c",
    }
    gateway = endpoint_of("anthropic", **environ)
    assert gateway.key_headers(gateway.key) == {"Authorization": "Bearer for-the-gateway"}
    assert gateway.headers == {"X-Team": "a:b", "X-Key": "c"}
    vendor = endpoint_of("anthropic", PRESETS["anthropic"].base_url, **environ)
    assert vendor.key_headers(vendor.key) == {"x-api-key": "made-up"} and not vendor.headers


def test_a_key_in_an_address_is_neither_shown_nor_kept():
    endpoint = endpoint_of("azure", f"https://gw.test/openai{DATED}&subscription-key=hush")
    assert endpoint.display_url == f"https://gw.test/openai{DATED}"
    assert endpoint.address_to_keep is None


async def test_a_session_follows_the_variable_and_hides_every_key_from_commands(bench, server):
    variables = {variable for preset in PRESETS.values() for variable in preset.secret_variables}
    bench.environ |= {variable: f"made-up-{variable.lower()}" for variable in variables}
    bench.environ["ANTHROPIC_BASE_URL"] = server.url.removesuffix("/v1")
    bench.put("keys.txt", "\n".join(map(bench.environ.get, variables)))
    script = calls(bash("env | grep -c made-up; cat keys.txt")), says("OK.")
    run = await bench.run(*script, model="anthropic/mock", base_url=None)
    assert server.requests[0].headers["authorization"] == "Bearer made-up-anthropic_auth_token"
    assert run.outputs[0].startswith("0\n") and "made-up-" not in run.outputs[0]


async def test_a_deployment_s_whole_url_from_the_portal_works(bench, server):
    path = f"/openai/deployments/shop/chat/completions{DATED}"
    bench.environ["AZURE_OPENAI_API_KEY"] = "made-up"
    await bench.run(says("Hi."), model="azure/shop", base_url=server.url.replace("/v1", path))
    assert (server.requests[0].path, server.requests[0].headers["api-key"]) == (path, "made-up")
