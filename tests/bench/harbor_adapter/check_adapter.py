"""Tests the adapter against the real Harbor, on the local task and a scripted model.

    scripts/test tests/bench/harbor_adapter/check_adapter.py

It needs Linux, bubblewrap and uv. Each case installs Pilothouse, so the suite leaves it out.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support.script import Fails, bash, call, calls, hangs, says, write
from support.server import OUTPUT_TOKENS

HERE = Path(__file__).parent
SCRIPT = HERE.parents[2] / "scripts/harbor"
KEY = "a-key-for-the-scripted-model"
# How uv is found, and reaches its index. It is read now, since each test gets a clean environment.
FOR_UV = {
    name: value
    for name, value in os.environ.items()
    if name.startswith(("PATH", "SSL_CERT_", "UV_"))
}
GREETS = write("/srv/greeting.txt", "ahoy\n")
SERVES = (
    bash("python3 server.py", background=True),
    call("job", action="wait", id="1", until="listening"),
)

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture
def harbor(server, home, tmp_path):
    """Runs the documented command, and returns the trial's result and its folder."""

    def run(*options):
        argv = [SCRIPT, "-p", HERE / "task", "-m", "compat/mock", "-o", tmp_path / "jobs"]
        argv += ["-e", "local_environment:LocalEnvironment"]
        argv += ["--ae", f"PILOTHOUSE_BASE_URL={server.url}", *options]
        env = FOR_UV | {"HOME": str(home), "COMPAT_API_KEY": KEY}
        env["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # Otherwise Harbor fetches a list of prices.
        subprocess.run(argv, cwd=tmp_path, env=env, check=True, stdin=subprocess.DEVNULL)
        (result,) = tmp_path.glob("jobs/*/*/result.json")
        return json.loads(result.read_text()), result.parent

    return run


def reward(trial):
    return trial["verifier_result"]["rewards"]["reward"]


def test_a_server_that_is_left_running_solves_the_task(harbor, server):
    server.will(calls(GREETS, *SERVES), says("It runs."))
    trial, folder = harbor()
    assert (reward(trial), trial["exception_info"]) == (1, None)
    assert trial["agent_info"]["version"][0].isdigit()
    assert trial["agent_result"]["n_output_tokens"] == 2 * OUTPUT_TOKENS
    assert trial["agent_result"]["metadata"]["status"] == "done"
    assert "/app/server.py should answer" in server.requests[0].text
    assert KEY in str(server.requests[0].headers)
    assert list(folder.glob("agent/sessions/*/log.jsonl"))
    assert not any(KEY.encode() in path.read_bytes() for path in folder.rglob("*.*"))


def test_a_spent_budget_is_an_attempt_and_no_error(harbor, server):
    server.will(calls(GREETS), says("Out of steps."))
    trial, _ = harbor("--ak", "flags=--max-steps 1", "--ak", "disable_web_search=true")
    assert (reward(trial), trial["exception_info"]) == (0, None)
    assert trial["agent_result"]["metadata"]["status"] == "over_budget"


def test_a_rejected_key_is_an_error_of_that_type(harbor, server):
    server.will(Fails(401))
    trial, _ = harbor()
    assert trial["exception_info"]["exception_type"] == "AgentAuthenticationError"


def test_at_harbor_s_timeout_the_run_is_stopped_and_its_work_is_graded(harbor, server):
    server.will(calls(GREETS, *SERVES), hangs())
    trial, _ = harbor("--agent-timeout-multiplier", "0.1")
    assert trial["exception_info"]["exception_type"] == "AgentTimeoutError"
    assert trial["agent_result"]["metadata"]["status"] == "interrupted"
    assert reward(trial) == 1
