import os
import socket
import subprocess
from contextlib import suppress

import httpx
import pytest

from support.bench import lacks, wait_for
from support.script import bash, calls, says

pytestmark = pytest.mark.live


@pytest.fixture
def llama(tmp_path):
    if not (folder := os.environ.get("PILOTHOUSE_TEST_LIVE")):
        lacks("Set PILOTHOUSE_TEST_LIVE to what scripts/live-model prints.")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    argv = [f"{folder}/llama/bin/llama-server", "-m", f"{folder}/model.gguf", "--jinja"]
    argv += ["--host", "127.0.0.1", "--port", str(port), "-c", "6144", "-np", "1", "-t", "1"]
    argv += ["-n", "12", "--temp", "0"]

    def is_up():
        assert server.poll() is None, (tmp_path / "llama.log").read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health").is_success

    with (
        (tmp_path / "llama.log").open("w") as log,
        subprocess.Popen(argv, stdout=log, stderr=log) as server,
    ):
        try:
            wait_for(is_up)
            yield f"{url}/v1"
        finally:
            server.kill()


async def test_a_real_server_in_three_formats_and_a_real_overflow(bench, llama):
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
