import socket
from itertools import product

import pytest

from pilothouse.core.providers.failures import from_payload, from_response
from support.samples import diagonal
from support.script import Fails, bash, calls, hangs, says
from support.wires import PROVIDERS


def error(status, message, headers=None, **fields):
    return Fails(status, {"error": {"message": message} | fields}, headers or {})


PASSING_FAULTS = [
    error(429, "slow down", {"retry-after": "0"}),
    error(529, "busy", type="overloaded_error"),
    Fails(502, "<html><h1>Bad Gateway</h1></html>"),
    Fails(0),
]
BROKEN_STREAMS = [
    says("Half an ans", cut=True),
    says("Half", then={"type": "error", "error": {"message": "Busy"}}),
]


@pytest.mark.parametrize(
    ("each_wire", "trouble"),
    [*diagonal(PROVIDERS, PASSING_FAULTS), *product(PROVIDERS, BROKEN_STREAMS)],
    indirect=["each_wire"],
)
async def test_a_passing_fault_is_retried_and_nothing_is_doubled(
    bench, each_wire, quick_retries, trouble
):
    run = await bench.run(calls(bash("echo once >> runs")), trouble, says("Whole answer."))
    assert (run.result.status, run.result.text) == ("done", "Whole answer.")
    assert len(run.of("retrying")) == 1
    assert (bench.root / "runs").read_text() == "once\n"
    assert bench.server.requests[-1].messages == bench.server.requests[-2].messages


async def test_a_silent_stream_times_out_and_is_retried(bench, quick_retries):
    run = await bench.run(hangs("Hm"), *[says("Back.")] * 6, idle_timeout=0.5)
    assert run.result.text == "Back." and "went silent" in run.of("retrying")[0].reason


async def test_retries_have_an_end(bench, quick_retries):
    run = await bench.run(*[error(500, "down")] * 3, max_retries=2)
    assert run.result.status == "failed" and len(bench.server.requests) == 3


LASTING_FAULTS = [
    (error(401, "Incorrect key secret-key-123", {"request-id": "r1"}), "_API_KEY to a valid"),
    (error(404, "model: mock", type="not_found_error"), "Check the model's name"),
    (error(429, "No credit.\nNone.", code="insufficient_quota"), "Add credit"),
    (Fails(307, "", {"location": "/moved"}), "points to"),
    (Fails(200, "<!doctype html><p>Welcome"), "web page"),
]


@pytest.mark.parametrize(
    ("each_wire", "fault"), diagonal(PROVIDERS, LASTING_FAULTS), indirect=["each_wire"]
)
async def test_a_lasting_fault_gives_one_line_with_a_next_step(bench, each_wire, fault):
    trouble, words = fault
    bench.environ[f"{bench.provider.upper()}_API_KEY"] = "secret-key-123"
    run = await bench.run(trouble)
    reason = run.result.reason
    assert run.result.status == "failed" and not run.of("retrying")
    assert reason.startswith(f"{bench.provider}: ") and words in reason and "\n" not in reason
    assert "secret-key-123" not in bench.log.read_text()
    headers = bench.server.requests[0].headers
    assert "secret-key-123" in "".join(headers.values())


async def test_an_unreachable_server_fails_at_once_and_alone(bench):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        run = await bench.run(base_url=url)
    assert f"cannot reach {url}" in run.result.reason
    assert not run.of("retrying") and "window" not in run.notices


async def test_a_listed_model_has_a_price_and_a_window(bench):
    run = await bench.run(says("Hi.", input_tokens=100_000), model="anthropic/claude-haiku-4-5")
    assert run.result.cost_usd == pytest.approx(0.10005)
    assert run.of("context_measured")[0].window == 200_000


def test_a_limit_on_the_bytes_of_text_is_an_overflow_that_tells_no_window():
    error = from_payload({"message": "too many total text bytes: 9000001 > 9000000"}, 400)
    assert (error.kind, error.window) == ("overflow", None)


@pytest.mark.parametrize("header", ["1e30", "Fri, 31 Dec 9999 23:59:59 GMT"])
def test_a_wild_retry_after_counts_as_a_year(header):
    assert from_response(429, {"retry-after": header}, b"").retry_after == 365 * 86_400
