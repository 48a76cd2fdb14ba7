"""`pilothouse verify` as a program: its output, its exit codes and what it leaves behind."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pytest

from pilothouse.tui.cli.arguments import parse
from support import shop
from support.bench import PROGRAM, Sleep, wait_for

PAGE = Path(__file__).parents[3] / "docs/verify.md"
FIXED = shop.TOTAL.replace("sum(prices)", "sum(prices) - discount")


def test_a_branch_is_proved_in_markdown_and_nothing_is_left_behind(bench):
    shop.open_shop(bench)
    bench.git("checkout", "-b", "work")
    bench.put("total.py", FIXED)
    bench.commit_all()
    with (bench.root / "proof.md").open("w") as file:
        process = bench.start("verify", "--check", shop.CHECK, stdout=file)
        _, progress = process.communicate()
    markdown = (bench.root / "proof.md").read_text()
    assert process.returncode == 0 and b"on the old files" in progress
    assert markdown.startswith("## ✓ Proved\n\n1 file +1 −1")
    assert markdown.endswith("where this branch left main.\n")
    assert not (bench.home / "sessions").exists()
    # That file only tells other sessions in the tree what is running.
    assert [path.name for path in bench.home.glob("checkpoints/*/*")] == ["activity-1.jsonl"]
    wait_for(lambda: not any((bench.home / "views").iterdir()))


def test_json_is_one_object_and_a_verdict_below_the_required_one_exits_with_4(bench):
    shop.open_shop(bench, red=False)
    bench.put("total.py", FIXED)
    done = bench.command("verify", "--check", shop.CHECK, "--json", "--require", "proved")
    proof = json.loads(done.stdout)
    assert (done.returncode, proof["verdict"], proof["proved_by"]) == (4, "checked", [])
    assert done.stderr.endswith("The verdict is checked, and proved is required.\n")


def test_with_nothing_to_run_it_exits_with_2(bench):
    bench.commit_all()
    done = bench.command("verify", "--json")
    assert (done.returncode, done.stdout) == (2, "") and "--check CMD" in done.stderr


def test_a_prompt_may_still_start_with_the_word():
    assert parse(["verify", "the", "login"]).command is None


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_on_the_old_files_and_cleans_up(bench, signal_number):
    bench.commit_all()
    bench.put("new.py")
    sleep = Sleep()
    with bench.start("verify", "--check", f"test -f new.py || {sleep}") as process:
        wait_for(lambda: sleep.running)
        process.send_signal(signal_number)
        printed, progress = process.communicate()
    assert (process.returncode, printed) == (130, b"") and b"Traceback" not in progress
    wait_for(lambda: not sleep.running and not any((bench.home / "views").iterdir()))


def test_the_documented_stop_hook_blocks_a_removed_test_and_lets_a_fix_pass(bench):
    (settings,) = re.findall(r'```json\n(\{\n  "hooks".*?)```', PAGE.read_text(), re.DOTALL)
    (hook,) = json.loads(settings)["hooks"]["Stop"][0]["hooks"]
    command = hook["command"].replace("pytest -q", shop.CHECK).replace("pilothouse", PROGRAM)

    def run_hook():
        env = bench.environ | {"CLAUDE_PROJECT_DIR": str(bench.root)}
        argv = ["sh", "-c", command]
        return subprocess.run(argv, env=env, input="{}", capture_output=True, text=True)

    shop.open_shop(bench)
    bench.put("test_total.py", shop.TESTS.replace("def test_discount", "def later"))
    blocked = run_hook()
    assert blocked.returncode == 2 and "failed before, and is now gone" in blocked.stderr
    bench.put("test_total.py", shop.TESTS)
    bench.put("total.py", FIXED)
    passed = run_hook()
    assert (passed.returncode, passed.stdout) == (0, "")
