import socket
import sys
from pathlib import Path

import pytest

from pilothouse.core.safety import bubblewrap
from pilothouse.core.safety.denials import SandboxedRun, denial_hint
from pilothouse.core.safety.layout import Confinement
from pilothouse.core.safety.mounts import Mount
from support.script import bash

HOME = Path("/home/me")
ROOT = HOME / "shop"
MOUNTS = [
    Mount(ROOT, "write"),
    Mount(ROOT / ".git", "read"),
    Mount(HOME / ".npmrc", "read", folder=False, content=b""),
]


def hint(output, command="make", *, failed=True, network=False):
    confinement = Confinement(writes=True, network=network)
    run = SandboxedRun(command, output, failed, confinement, ROOT, ROOT, HOME, lambda: MOUNTS, list)
    return denial_hint(run)


@pytest.mark.parametrize(
    ("output", "blocked", "access"),
    [
        ("go: mkdir /home/me/sdk: read-only file system", "~/sdk", "full"),
        ("ENOENT: no such file or directory, mkdir '/opt/lib'", "/opt/lib", "full"),
        ("Error: EPERM: operation not permitted, mkdir '/home/me/.x'", "~/.x", "full"),
        ("/usr/bin/touch: cannot touch '../a b': Read-only file system", "~/a b", "full"),
        ("failed to create `/opt/x`\n\nCaused by:\n  Read-only file system", "/opt/x", "full"),
        ("rm: cannot remove '.git': Device or resource busy", "to .git", "full"),
        ("git@example.com: Permission denied (publickey).", "publickey", "full"),
        ("sandbox-exec: sandbox_apply: Operation not permitted", "--disable-sandbox", "full"),
        ("getaddrinfo EAI_AGAIN npm.example", "npm.example", "network"),
        ("Error: connect EPERM 192.0.2.1:443", "192.0.2.1", "network"),
        ("dial tcp 192.0.2.1:443: connect: operation not permitted", "192.0.2.1", "network"),
        ("java.net.UnknownHostException: maven.example", "maven.example", "network"),
    ],
)
def test_a_denial_is_named_with_its_access_even_behind_a_pipe(output, blocked, access):
    for text in (hint(output), hint(output, "make 2>&1 | tail", failed=False)):
        assert blocked in text
        assert f'access to "{access}"' in text


@pytest.mark.parametrize(
    "output",
    [
        "ModuleNotFoundError: No module named 'shop'",
        "npm error Could not resolve dependency:",
        'ERROR: Could not resolve "./cart"',
        "kill: (1) - Operation not permitted",
        "chown: changing ownership of '/etc/a': Operation not permitted",
        "EPERM: operation not permitted, unlink '/home/me/shop/a'",
        "E   OSError: [Errno 30] Read-only file system: 'out/a.txt'",
        "AssertionError: 401 Unauthorized",
        "ENOENT: no such file or directory, mkdir 'out/a'",
    ],
)
def test_a_failure_of_another_kind_gets_no_hint(output):
    assert hint(output) == ""


@pytest.mark.parametrize("command", ["cat build.log | tail", "make"])
def test_a_success_that_only_speaks_of_an_error_gets_no_hint(command):
    assert hint("mkdir /opt/x: read-only file system", command, failed=False) == ""


def test_a_refused_login_names_the_files_whose_tokens_are_hidden():
    assert "tokens in ~/.npmrc" in hint("npm error code E401", network=True)


@pytest.mark.skipif(sys.platform != "linux", reason="Only there is the loopback apart.")
def test_a_refused_connection_is_a_denial_only_if_the_host_listens():
    with socket.create_server(("127.0.0.1", 0)) as server:
        output = f"connect ECONNREFUSED 127.0.0.1:{server.getsockname()[1]}"
        assert 'access to "network"' in hint(output)
    assert hint(output) == ""


async def test_the_model_hears_of_a_blocked_write_and_a_hidden_file(bench, sandbox):
    bench.put("../.aws/config")
    bench.put("peek.sh", "cat ~/.aws/config")
    run = await bench.use(bash("touch ~/a 2>&1 | tail"), bash("sh peek.sh"))
    assert run.outcomes == ["ok", "failed"]
    assert 'write to ~/a. If it is needed, set access to "full"' in run.outputs[0]
    assert "hides ~/.aws/config" in run.outputs[1]


def test_under_apparmor_the_cure_is_a_profile_for_this_bubblewrap(tmp_path, monkeypatch):
    monkeypatch.setattr(bubblewrap, "_KERNEL_SETTINGS", tmp_path)
    backend = bubblewrap.Bubblewrap("/opt/bin/bwrap", None, {})
    assert "AppArmor" not in backend.cure()
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")
    assert "profile bwrap /opt/bin/bwrap flags=(unconfined) { userns, }" in backend.cure()
