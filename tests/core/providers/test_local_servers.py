import json
import socket
import threading
from dataclasses import replace

import pytest

from pilothouse.core.protocol.replies import Thinking, text_of
from pilothouse.core.providers import local_servers
from pilothouse.core.providers.decoders.chat import ChatDecoder
from pilothouse.core.providers.decoders.think_tags import FORM, split_at_lone_tag
from pilothouse.core.providers.endpoint import Endpoint
from pilothouse.core.providers.local_servers import ServerStatus
from pilothouse.core.settings.presets import PRESETS
from support.bench import PATIENCE
from support.local_servers import LocalServer
from support.script import Fails, call, calls, says

LOOK = call("glob", pattern="*")


@pytest.mark.parametrize(
    ("provider", "program", "cure"),
    [
        ("ollama", "ollama", "OLLAMA_CONTEXT_LENGTH=32768 ollama serve"),
        ("compat", "ollama", "OLLAMA_CONTEXT_LENGTH=32768 ollama serve"),
        ("anthropic", "ollama", "OLLAMA_CONTEXT_LENGTH=32768 ollama serve"),
        ("lmstudio", "lmstudio", "lms load mock --context-length 32768"),
        ("compat", "old_lmstudio", "lms load mock --context-length 32768"),
        ("llamacpp", "router", "--ctx-size 32768"),
        ("compat", "llamacpp", "--ctx-size 32768"),
        ("compat", "vllm", "--max-model-len 32768"),
    ],
)
async def test_a_window_that_cannot_hold_the_prompt_gets_its_cure_and_no_request(
    bench, provider, program, cure
):
    LocalServer(bench.server, program, 4096)
    run = await bench.run(model=f"{provider}/mock", attended=False)
    assert run.result.status == "failed"
    for words in ("4,096 tokens", cure, "--small-prompt"):
        assert words in run.result.reason


async def test_an_unknown_server_is_asked_what_it_is_in_one_round_and_only_once(bench):
    asked = []
    all_are_waiting = threading.Barrier(4)

    def page(path):
        if not path.startswith("/v1"):
            asked.append(path)
            all_are_waiting.wait(PATIENCE)

    bench.server.own_pages = page
    async with bench.open(says("One."), says("Two.")) as session:
        await session.turn()
        await session.turn()
    assert len(asked) == all_are_waiting.parties and not all_are_waiting.broken


@pytest.mark.parametrize(("configured", "used"), [(65_536, 20_000), (18_000, 18_000)])
async def test_a_setting_can_lower_the_loaded_window_but_not_raise_it(bench, configured, used):
    LocalServer(bench.server, "ollama", 20_000)
    run = await bench.run(says("Hi."), context_window=configured)
    assert run.of("context_measured")[0].window == used
    assert ("OLLAMA_CONTEXT_LENGTH=65536" in run.notices) == (configured > used)


@pytest.mark.parametrize(
    ("status", "cure"),
    [
        (ServerStatus(4096, trained_window=16_384), "OLLAMA_CONTEXT_LENGTH=16384 "),
        (ServerStatus(8192, trained_window=8192), "only another model"),
        (ServerStatus(4096, is_fixed_by_model=True), "/set parameter num_ctx 32768"),
    ],
)
def test_no_cure_is_given_that_would_change_nothing(status, cure):
    endpoint = Endpoint("ollama", PRESETS["ollama"], "http://127.0.0.1:1/v1")
    assert cure in local_servers.LocalServer(endpoint, "mock").cure(status, configured=None)


async def test_a_model_that_only_a_request_loads_is_asked_about_after_it(bench):
    LocalServer(bench.server, "old_lmstudio", 8192).loads_on_its_pages = False
    run = await bench.run(calls(LOOK), says("Hi."), context_window=50_000, attended=False)
    assert run.of("context_measured")[-1].window == 8192
    assert run.notices.count("too small for useful work") == 1


async def test_llama_cpp_is_found_at_its_former_port_only_if_the_new_one_is_closed(
    bench, monkeypatch, port
):
    async def ask(new_port, former_port):
        preset = replace(
            PRESETS["llamacpp"], base_url=f"http://127.0.0.1:{new_port}/v1", former_port=former_port
        )
        monkeypatch.setitem(PRESETS, "llamacpp", preset)
        await bench.run(says("Hi."), model="llamacpp/mock", base_url=None, idle_timeout=5)
        return bench.server.requests.pop().headers["host"]

    served = bench.server.server_port
    with socket.create_server(("127.0.0.1", 0)) as other_program:
        other_port = other_program.getsockname()[1]
        assert await ask(served, former_port=other_port) == f"127.0.0.1:{served}"
    assert await ask(port, former_port=served) == f"127.0.0.1:{served}"


def reply_sent_back(bench):
    messages = bench.server.requests[-1].body["messages"]
    return next(message for message in messages if message["role"] == "assistant")


@pytest.mark.parametrize(
    ("options", "settings", "sent_back"),
    [
        ({}, "", "Look first."),
        ({"tool_calls": "text"}, "", "Look first."),
        ({"model": "groq/mock"}, "", None),
        ({}, "[providers.compat]\nreplays_thinking = false", None),
    ],
)
async def test_only_a_local_model_gets_its_reasoning_back(bench, options, settings, sent_back):
    bench.configure(settings)
    await bench.run(calls(LOOK, thinking="Look first."), says("Hi."), **options)
    assert reply_sent_back(bench).get("reasoning_content") == sent_back
    assert FORM not in reply_sent_back(bench)


async def test_a_server_that_refuses_its_reasoning_goes_on_without(bench):
    refusal = Fails(400, {"error": {"message": "property 'reasoning_content' is unsupported"}})
    run = await bench.run(calls(LOOK, thinking="Look first."), refusal, says("Hi."))
    assert run.result.status == "done"
    assert "reasoning_content" not in reply_sent_back(bench)


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_the_field_that_reasoning_came_in_is_kept(field):
    decoder = ChatDecoder(lambda *_: None)
    event = {"choices": [{"delta": {field: "Hm."}, "finish_reason": "stop"}]}
    decoder.feed(f"data: {json.dumps(event)}\n\n".encode())
    assert decoder.end().parts == (Thinking(text="Hm.", replay={FORM: field}),)


async def test_text_before_a_lone_tag_is_thinking_and_next_time_streams_as_that(bench):
    run = await bench.run(
        calls(LOOK, text="Look first.\n</think>\n\nLooking."), says("It is empty.</think>Nothing.")
    )
    assert [text_of(reply.parts) for reply in run.of("assistant_message")] == [
        "Looking.",
        "Nothing.",
    ]
    assert reply_sent_back(bench)["content"] == "<think>\nLook first.\n</think>\n\nLooking."
    thoughts = "".join(delta.text for delta in run.of("delta") if delta.part == "thinking")
    assert thoughts == "It is empty."


@pytest.mark.parametrize(
    ("reply", "split"),
    [
        ("Hm </think> Yes.", ("Hm", "Yes.")),
        ("Hm.</think> yes", ("Hm.", "yes")),
        ("</think>Yes.", ("", "Yes.")),
        ("They mean `</think>`.\n</think>\nYes.", ("They mean `</think>`.", "Yes.")),
        ("<tool_call>a</tool_call>? No.</think>Yes.", ("<tool_call>a</tool_call>? No.", "Yes.")),
        ("Strip the </think> tag.", None),
        ("It ends with </think>.", None),
        ("Use <think> and\n</think>\n", None),
        ("Like this:\n```\n</think>\n```", None),
        ('<tool_call>{"content": "a</think>B"}</tool_call>', None),
    ],
)
def test_a_tag_that_is_only_spoken_of_parts_nothing(reply, split):
    assert split_at_lone_tag(reply) == split
