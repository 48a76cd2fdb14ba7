"""`web_search` through the model's own provider. The responses follow the SDKs' types."""

import json

import pytest

from pilothouse.core.base.errors import ToolRefusal
from pilothouse.core.loop.provider_search import domains_to_search
from pilothouse.core.providers.search.answers import read_answer
from support import sdk_types
from support.script import Fails, call, calls

URL = "https://docs.example.com/a"
SEARCH = call("web_search", query="the answer")
FREE_TOKENS = {"input_price": 0, "output_price": 0}
PAGE = {"type": "web_search_result", "title": "Docs", "url": URL, "encrypted_content": "sealed"}
FOUND = {
    "anthropic": {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "mock",
        "content": [
            {"type": "text", "text": "I will search."},
            {"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {}},
            {"type": "web_search_tool_result", "tool_use_id": "srv_1", "content": [PAGE]},
            {"type": "text", "text": "It is 42."},
        ],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 9000, "output_tokens": 50},
    },
    "openai": {
        "status": "completed",
        "output": [
            {
                "type": "web_search_call",
                "id": "ws_1",
                "status": "completed",
                "action": {"type": "search"},
            },
            {
                "type": "message",
                "id": "m",
                "role": "assistant",
                "status": "completed",
                "content": [
                    {
                        "type": "output_text",
                        "text": "It is 42.",
                        "annotations": [
                            {
                                "type": "url_citation",
                                "title": "Docs",
                                "url": URL,
                                "start_index": 0,
                                "end_index": 9,
                            }
                        ],
                    }
                ],
            },
        ],
        "usage": {"input_tokens": 9000, "output_tokens": 50},
    },
    "gemini": {
        "candidates": [
            {
                "content": {"parts": [{"text": "Hm.", "thought": True}, {"text": "It is 42."}]},
                "finishReason": "STOP",
                "groundingMetadata": {
                    "webSearchQueries": ["the answer"],
                    "groundingChunks": [{"web": {"title": "Docs", "uri": URL}}],
                },
            }
        ],
        "usageMetadata": {"promptTokenCount": 9000, "candidatesTokenCount": 50},
    },
}


def with_search(bench, provider="anthropic", response=None):
    bench.provider = provider
    bench.settings["models"] = {f"{provider}/mock": FREE_TOKENS}
    bench.server.search = response or Fails(200, FOUND[provider])


@pytest.mark.parametrize("provider", FOUND)
async def test_a_search_is_a_request_of_its_own_and_is_paid_for(bench, server, provider):
    with_search(bench, provider)
    run = await bench.use(SEARCH, prompt="Our private task")
    assert run.outputs == [f"It is 42.\n\nDocs\n{URL}"]
    assert run.result.cost_usd == pytest.approx(0.01) and run.result.usage.input_tokens > 9000
    first, second = server.requests
    assert "web_search" in json.dumps(first.body["tools"])
    assert "sealed" not in json.dumps(second.body)
    (sent,) = server.search_bodies
    assert "the answer" in json.dumps(sent) and "private" not in json.dumps(sent)
    assert sdk_types.is_valid(provider, sent if provider == "gemini" else sent | {"stream": True})


async def test_a_secret_in_the_query_does_not_reach_the_provider(bench, server):
    with_search(bench)
    bench.environ["SHOP_TOKEN"] = "made-up-secret"
    await bench.use(call("web_search", query="why is made-up-secret refused"))
    assert "made-up-secret" not in json.dumps(server.search_bodies[0])


async def test_searches_stop_at_the_limit_on_cost(bench, server):
    with_search(bench)
    run = await bench.run(calls(SEARCH), calls(SEARCH), max_cost=0.015, answers=["stop"])
    assert run.result.status == "over_budget" and len(server.search_bodies) == 1


@pytest.mark.parametrize(
    ("provider", "settings", "words"),
    [
        ("anthropic", {"deny": ["web_search"]}, "web_search"),
        ("anthropic", {"providers": {"anthropic": {"has_search": False}}}, "no web search"),
        ("gemini", {"web_hosts": ["python.org"]}, "cannot keep to web_hosts"),
    ],
)
async def test_a_search_that_is_not_allowed_is_not_sent(bench, server, provider, settings, words):
    with_search(bench, provider)
    assert words in (await bench.use(SEARCH, **settings)).outputs[0]
    assert not server.search_bodies


async def test_web_hosts_limits_the_search_and_what_comes_back(bench, server):
    with_search(bench, "openai")
    (output,) = (await bench.use(SEARCH, web_hosts=["*.python.org"])).outputs
    assert server.search_bodies[0]["tools"][0]["filters"] == {"allowed_domains": ["python.org"]}
    assert "left out" in output and "42" not in output and URL not in output


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (Fails(400, {"error": {"message": "Search is off here."}}), "Search is off here."),
        (Fails(200, "<html>"), "not that of a search"),
        (Fails(200, {"content": [{"type": "text", "text": "From memory."}]}), "it ran no search"),
    ],
)
async def test_a_search_that_fails_costs_only_the_call(bench, response, words):
    with_search(bench, response=response)
    run = await bench.use(SEARCH)
    assert words in run.outputs[0] and run.result.text == "OK."


def test_web_hosts_become_plain_domains():
    hosts = [
        "*.python.org",
        "domain:python.org",
        "https://pypi.org/a",
        "a.b:8080",
        "a*",
        "10.0.0.1",
    ]
    assert domains_to_search(hosts) == ["python.org", "pypi.org", "a.b"]
    assert domains_to_search(["a.b", "*"]) == []
    with pytest.raises(ToolRefusal):
        domains_to_search([])


def test_a_page_behind_google_s_redirect_is_judged_by_its_own_host():
    page = {"title": "example.com", "uri": "https://vertexaisearch.cloud.google.com/x"}
    response = {"candidates": [{"groundingMetadata": {"groundingChunks": [{"web": page}]}}]}
    assert read_answer("gemini", json.dumps(response).encode()).sources[0].host == "example.com"


def test_the_responses_here_are_of_the_sdks_types():
    from anthropic.types import Message
    from google.genai.types import GenerateContentResponse
    from openai.types.responses import ResponseFunctionWebSearch, ResponseOutputMessage

    Message.model_validate(FOUND["anthropic"])
    GenerateContentResponse.model_validate(FOUND["gemini"])
    ResponseFunctionWebSearch.model_validate(FOUND["openai"]["output"][0])
    ResponseOutputMessage.model_validate(FOUND["openai"]["output"][1])
