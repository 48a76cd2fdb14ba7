import json
import os
import random
import subprocess
import sys

import pytest

from support import killing
from support.bench import Bench
from support.script import bash, call, calls, says, write
from support.server import ModelServer

VERSIONS = [f"version {number}\n" + f"{number}" * 50_000 for number in range(3)]
SCRIPT = (
    calls(write("plain", VERSIONS[1]), write("linked", VERSIONS[1]), text="First."),
    calls(call("read", path="plain"), bash("ls"), bash("touch made")),
    calls(write("linked", VERSIONS[2]), write("plain", VERSIONS[2])),
    says("Done."),
)


async def killed_and_resumed(folder, runner, after):
    """Returns how long the run took, and how many calls it had finished."""
    folder.mkdir()
    first = ModelServer()
    bench = Bench(folder, first)
    bench.put("plain", VERSIONS[0])
    os.link(bench.put("linked", VERSIONS[0]), bench.root / "twin")
    first.will(*SCRIPT)
    options = bench.launch(approval="auto", context_window=200_000).options
    order = {"cwd": str(bench.root), "environ": bench.environ, "options": options, "after": after}
    print(json.dumps(order), file=runner.stdin, flush=True)
    seconds = float(runner.stdout.readline())
    finished = 0
    first.stop()
    if any(log.stat().st_size for log in bench.home.glob("sessions/*/log.jsonl")):
        bench.server = ModelServer()
        run = await bench.run(says("Back."), latest=True, prompt="again", sandbox=False)
        bench.server.stop()
        assert run.result.text == "Back."
        assert len(run.of("tool_started")) == len(run.outcomes)
        finished = run.outcomes.count("ok")
    files = {path.name: path.read_text() for path in bench.root.iterdir() if path.is_file()}
    assert files.keys() - {"made"} == {"plain", "linked", "twin"}
    assert files["plain"] in VERSIONS
    assert files["linked"] == files["twin"] in VERSIONS
    return seconds, finished


@pytest.mark.parametrize("seed", range(4))
async def test_a_kill_at_any_moment_leaves_whole_files_and_a_session_that_resumes(tmp_path, seed):
    """Four seeds of 50 moments each."""
    moments = random.Random(seed)
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-P", killing.__file__], text=True, **pipes) as runner:  # noqa: ASYNC220
        await killed_and_resumed(tmp_path / "warm-up", runner, None)
        whole, calls_in_all = await killed_and_resumed(tmp_path / "whole", runner, None)
        reached = [
            (await killed_and_resumed(tmp_path / str(n), runner, moments.random() * whole))[1]
            for n in range(50)
        ]
    assert calls_in_all == 7
    assert min(reached) < 7
