import socket
import sys
import tempfile
from pathlib import Path

import pytest

from pilothouse.core.safety.mounts import Mount
from pilothouse.core.safety.seatbelt import seatbelt_profile
from support.script import bash, call, calls, says

PYTHON = f"{Path(sys.executable).resolve()} -I"
SERVER = """
import pathlib, socket
server = socket.create_server(("127.0.0.1", 0))
pathlib.Path("port").write_text(str(server.getsockname()[1]))
print("up")
server.accept()
server.accept()
"""
CLIENT = """
import socket
socket.create_connection(("127.0.0.1", int(input())))
"""


async def run_each(bench, *commands, **options):
    """Runs each command in a step of its own, so that a failure skips nothing."""
    steps = [calls(bash(command) if isinstance(command, str) else command) for command in commands]
    return await bench.run(*steps, says("OK."), **options)


def connect(address, family="AF_INET"):
    return f'{PYTHON} -c "import socket; socket.socket(socket.{family}).connect({address!r})"'


async def test_only_the_workspace_temp_and_caches_can_be_written(bench, sandbox):
    bench.put("nested/a")
    bench.commit_all("nested")
    bench.commit_all()
    allowed = ["touch a", "rm $(mktemp)", "touch ~/.cache/a"]
    blocked = ["touch ~/a", "touch .git/a", "touch nested/.git/a", "mv .git gone"]
    blocked += ["mkdir -p .pilothouse; touch .pilothouse/a", "ln -s ~ up; touch up/a"]
    run = await run_each(bench, *allowed, *blocked)
    assert run.outcomes == ["ok"] * len(allowed) + ["failed"] * len(blocked)
    assert 'set access to "full"' in run.outputs[3]
    assert not (bench.root / ".pilothouse").exists()


async def test_credentials_and_our_own_home_are_hidden(bench, sandbox):
    bench.put("../.ssh/made-up", "swordfish")
    bench.put("../.netrc", "swordfish")
    bench.configure("# swordfish")
    bench.put("../plain", "visible")
    bench.put("peek.sh", "cat ~/.ssh/made-up ~/.netrc ~/home/config.toml ~/plain")
    output = (await run_each(bench, "sh peek.sh")).outputs[0]
    assert "visible" in output
    assert "swordfish" not in output


async def test_the_host_s_services_need_network_access(bench, sandbox):
    command = connect(("127.0.0.1", bench.server.server_port))
    run = await run_each(bench, command, bash(command, access="network"))
    assert run.outcomes == ["failed", "ok"]
    assert 'set access to "network"' in run.outputs[0]


async def test_a_socket_of_the_host_s_needs_full_access(bench, sandbox):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        path = f"{folder}/socket"
        listener.bind(path)
        listener.listen()
        command = connect(path, "AF_UNIX")
        run = await run_each(bench, command, bash(command, access="full"))
    assert run.outcomes == ["failed", "ok"]


async def test_a_background_server_is_reached_by_the_next_command(bench, sandbox):
    bench.put("serve.py", SERVER)
    bench.put("ask.py", CLIENT)
    wait = call("job", action="wait", id="1", until="up")
    start = bash(f"{PYTHON} -u serve.py", background=True)
    run = await run_each(bench, start, wait, f"{PYTHON} ask.py < port")
    assert run.outcomes == ["ok"] * 3


async def test_plain_git_asks_once_and_cannot_touch_hooks_or_config(bench, sandbox):
    bench.commit_all()
    bench.put("../.gitconfig", "[user]\nname = T\nemail = t@example.com")
    hook = "#!/bin/sh\necho x >> .git/config; touch .git/hooks/planted; exit 0"
    bench.put(".git/hooks/pre-commit", hook).chmod(0o755)
    bench.put("a")
    config = (bench.root / ".git/config").read_text()
    commands = "git switch -c work", "git add a && git commit -m Add", "git config a.b c"
    run = await run_each(bench, *commands, approval="edits", answers=["session"])
    assert run.outcomes == ["ok", "ok", "refused"]
    assert "Add" in bench.git("log", "work")
    assert (bench.root / ".git/config").read_text() == config
    assert not (bench.root / ".git/hooks/planted").exists()


async def test_a_commit_works_in_a_linked_worktree(bench, sandbox, tmp_path):
    bench.commit_all()
    bench.put("../.gitconfig", "[user]\nname = T\nemail = t@example.com")
    bench.git("worktree", "add", "../linked")
    run = await run_each(
        bench, "touch a", "git add a && git commit -m Add", cwd=tmp_path / "linked"
    )
    assert run.outcomes == ["ok", "ok"]
    assert "Add" in bench.git("log", "linked")


@pytest.mark.parametrize("mode", ["ask", "plan"])
async def test_in_a_read_only_mode_any_command_runs_and_no_write_happens(bench, sandbox, mode):
    commands = f"{PYTHON} -c 'print(6 * 7)'", f"{PYTHON} -c \"open('a', 'w')\""
    run = await run_each(bench, *commands, mode=mode, approval="edits")
    assert run.outputs[0].startswith("42\n")
    assert "read-only in this mode" in run.outputs[1]
    assert not list(bench.root.iterdir())


@pytest.mark.parametrize(
    "program", ["exit 1", 'while [ "$1" != -- ]; do shift || exit; done; shift; exec "$@"']
)
async def test_a_sandbox_that_fails_or_confines_nothing_is_not_relied_on(bench, program):
    for name in ("bwrap", "sandbox-exec"):
        bench.put(f"../bin/{name}", f"#!/bin/sh\n{program}").chmod(0o755)
    bench.environ["PATH"] = f"{bench.root.parent}/bin:{bench.environ['PATH']}"
    run = await run_each(bench, "ls", "touch a", approval="edits", attended=False)
    assert run.outcomes == ["ok", "refused"]
    assert "self-test failed" in run.notices
    assert run.of("ready")[-1].sandbox == "missing"


def test_the_macos_profile_puts_deeper_paths_last_and_quotes_them():
    mounts = [Mount(Path('/a "b"/.git'), "read"), Mount(Path('/a "b"'), "write")]
    rules = seatbelt_profile(mounts, network=False, sockets=Path("/s")).split("\n")
    assert rules[-3] == r'(allow file-write* (subpath "/a \"b\""))'
    assert rules[-1] == r'(deny file-write* (subpath "/a \"b\"/.git"))'
    assert "(deny network*)" in rules
