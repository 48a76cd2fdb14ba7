import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from pilothouse.core.providers.local_servers import LocalServer
from support.bench import lacks, wait_for
from support.script import bash, calls, says

pytestmark = pytest.mark.live


@pytest.fixture
def live():
    if not (folder := os.environ.get("PILOTHOUSE_TEST_LIVE")):
        lacks("Set PILOTHOUSE_TEST_LIVE to what scripts/live-model prints.")
    return Path(folder)


@contextmanager
def serving(argv, port, home, **variables):
    """Runs a server in a scratch home, and gives the root of its API once that answers."""
    url = f"http://127.0.0.1:{port}/v1"
    log_path = home / "server.log"
    env = {"HOME": str(home), "PATH": os.environ["PATH"], "PILOTHOUSE_KEEP_AWAKE": "0", **variables}

    def is_up():
        assert server.poll() is None, log_path.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/models", trust_env=False).is_success

    with (
        log_path.open("w") as log,
        subprocess.Popen(argv, stdout=log, stderr=log, env=env, start_new_session=True) as server,
    ):
        try:
            wait_for(is_up)
            yield url
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)  # Its children hold the models.


def llama_argv(live, port, window):
    argv = [live / "llama/bin/llama-server", "--jinja", "--host", "127.0.0.1", "--port", str(port)]
    return [*argv, "-c", str(window), "-np", "1", "-t", "1", "-n", "12", "--temp", "0"]


@pytest.fixture
def llama(live, port, tmp_path):
    argv = [*llama_argv(live, port, 6144), "-m", live / "model.gguf"]
    with serving(argv, port, tmp_path) as url:
        wait_for(lambda: httpx.get(f"{url}/health", trust_env=False).is_success)
        yield url


async def test_a_real_router_s_window_is_known_before_its_model_has_loaded(
    bench, live, port, tmp_path
):
    models = tmp_path / "models"
    models.mkdir()
    (models / "tiny.gguf").symlink_to(live / "model.gguf")
    with serving([*llama_argv(live, port, 4096), "--models-dir", models], port, tmp_path) as url:
        run = await bench.run(model="compat/tiny", base_url=url, attended=False)
    assert "llama.cpp has loaded compat/tiny with a context window of 4,096" in run.result.reason


@pytest.fixture
def ollama(live, port, tmp_path):
    program = live / "ollama/bin/ollama"
    variables = {
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_CONTEXT_LENGTH": "2048",
    }
    (tmp_path / "Modelfile").write_text(f"FROM {live}/model.gguf")
    with serving([program, "serve"], port, tmp_path, **variables) as url:
        env = {"HOME": str(tmp_path), **variables}
        subprocess.run([program, "create", "tiny"], cwd=tmp_path, env=env, check=True)
        yield url


async def test_a_real_ollama_s_window_beats_the_setting(bench, ollama):
    options = {"base_url": ollama, "context_window": 32_768, "attended": False}
    run = await bench.run(model="ollama/tiny", **options)
    assert "Ollama has loaded ollama/tiny with 2,048" in run.notices
    assert "OLLAMA_CONTEXT_LENGTH=8192" in run.result.reason  # All that it was trained for.


async def test_a_real_server_in_three_formats_and_a_real_overflow(bench, llama, monkeypatch):
    monkeypatch.setattr(LocalServer, "may_tell", False)  # As behind a proxy that hides its pages.
    for provider in ("llamacpp", "openai", "anthropic"):
        # The window that it is told is wrong, so only the server's error can reveal the real one.
        options = {"base_url": llama, "context_window": 100_000, "tool_calls": "native"}
        await bench.run(*[calls(bash(f"seq {n}000 {n}999")) for n in (1, 2)], says("Counted."))
        async with bench.open(model=f"{provider}/tiny", latest=True, **options) as session:
            session.patience = 200
            session.events.clear()
            result = await session.turn("Say hello.")
        assert session.of("compacted"), provider
        reply = session.of("assistant_message")[0]
        assert "".join(delta.text for delta in session.of("delta")).strip()
        assert reply.model == f"{provider}/tiny" and 100 < reply.usage.input_tokens < 6144
        assert result.status != "failed", result.reason
