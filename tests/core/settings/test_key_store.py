"""Where keys are kept. The only keyrings here are those that a test starts itself."""

import json
import shutil
import socket
import stat
import subprocess
import sys
import tempfile

import pytest

from pilothouse.core.base.errors import UserError
from pilothouse.core.settings.key_store import KeyStore
from pilothouse.core.system.system_keyring import KeyringError, SystemKeyring
from support.bench import lacks, wait_for
from support.script import bash

KEY = "good-key-7Hq2Lm9Xw4"
BUS_CONFIGURATION = """<busconfig><type>session</type><listen>unix:path={path}</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/>
</policy></busconfig>"""
"""With no folder of services, so that the bus starts none of the machine's."""
ASK_BUS = "dbus-send --session --print-reply --dest=org.freedesktop.secrets"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="It uses the Secret Service")


@pytest.fixture
def bus_path(bench):
    """Where the bench's sessions look for their bus. A socket's path must be short."""
    with tempfile.TemporaryDirectory() as folder:
        del bench.environ["PYTHON_KEYRING_BACKEND"]
        bench.environ["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={folder}/bus"
        yield f"{folder}/bus"


@pytest.fixture
def gnome_keyring(bench, bus_path, tmp_path):
    """Starts a bus and an unlocked keyring in the scratch home. It gives a way to call them."""
    for program in ("dbus-daemon", "dbus-send", "gnome-keyring-daemon"):
        if not shutil.which(program):
            lacks(f"{program} is not installed")
    configuration = tmp_path / "bus.conf"
    configuration.write_text(BUS_CONFIGURATION.format(path=bus_path))
    environ = bench.environ | {"XDG_RUNTIME_DIR": bus_path.removesuffix("/bus")}
    quietly = {"env": environ, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

    def call(arguments):
        return subprocess.run(f"{ASK_BUS} {arguments}".split(), **quietly).returncode == 0

    bus_argv = ["dbus-daemon", "--print-address", f"--config-file={configuration}"]
    daemon_argv = ["gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets"]
    with subprocess.Popen(bus_argv, **quietly | {"stdout": subprocess.PIPE}) as bus:
        bus.stdout.readline()
        with subprocess.Popen(daemon_argv, stdin=subprocess.PIPE, **quietly) as daemon:
            try:
                daemon.stdin.write(b"password")
                daemon.stdin.close()
                wait_for(lambda: call("/ org.freedesktop.DBus.Peer.Ping"))
                yield call
            finally:
                daemon.kill()
                bus.kill()


@on_linux
async def test_a_key_in_the_keyring_reaches_the_provider_and_no_file_or_command(
    bench, gnome_keyring, sandbox
):
    store = KeyStore(bench.environ)
    assert "system keyring" in await store.save("compat", "", KEY)
    assert KEY not in store.path.read_text()
    bench.server.key = KEY
    session = await bench.use(bash(f"{ASK_BUS} / org.freedesktop.DBus.Peer.Ping"), approval="auto")
    assert session.result.status == "done"
    assert "Failed to open connection" in session.outputs[0]

    (record,) = store.records()
    assert await store.forget("compat")
    assert await SystemKeyring(bench.environ).read(record.account) == ""


@on_linux
async def test_a_locked_keyring_is_named_and_loses_no_key(bench, gnome_keyring):
    store = KeyStore(bench.environ)
    await store.save("compat", "", KEY)
    collection = "array:objpath:/org/freedesktop/secrets/collection/login"
    assert gnome_keyring(
        f"/org/freedesktop/secrets org.freedesktop.Secret.Service.Lock {collection}"
    )
    session = await bench.run()
    assert "The system keyring is locked" in session.result.reason
    assert "pilothouse login compat" in session.result.reason
    with pytest.raises(UserError, match="still in it"):
        await store.forget("compat")
    assert store.find("compat", "")


@on_linux
async def test_a_bus_that_is_slow_once_is_not_taken_for_no_keyring(bench, bus_path, monkeypatch):
    run = SystemKeyring._run

    async def answer(*_):
        return json.dumps({"secret": KEY}).encode()

    async def meet_the_silent_bus(keyring, request):
        monkeypatch.setattr(SystemKeyring, "_run", answer)
        return await run(keyring, request)

    monkeypatch.setattr(SystemKeyring, "_run", meet_the_silent_bus)
    with socket.socket(socket.AF_UNIX) as silent_bus:
        silent_bus.bind(bus_path)
        silent_bus.listen()
        assert await SystemKeyring(bench.environ).read("any") == KEY


@on_linux
async def test_a_keyring_that_never_answers_gives_way_to_the_file(bench, bus_path, monkeypatch):
    monkeypatch.setattr("pilothouse.core.system.system_keyring.TIMEOUT", 0.5)
    with socket.socket(socket.AF_UNIX) as silent_bus:
        silent_bus.bind(bus_path)
        silent_bus.listen()
        store = KeyStore(bench.environ)
        assert "keyring did not answer, so it is kept in" in await store.save("xai", "", KEY)
    assert await store.read(store.find("xai", "api.x.ai")) == KEY


async def test_with_no_keyring_a_key_is_in_a_file_for_the_user_alone(bench):
    store = KeyStore(bench.environ)
    with pytest.raises(KeyringError):
        await SystemKeyring(bench.environ).read("any")
    bench.home.mkdir()
    store.path.write_text('{"version": 1, "keys": [{"provider": "xai", "key": "old"}]}')
    store.path.chmod(0o644)
    await store.save("xai", "", KEY)
    assert stat.S_IMODE(store.path.stat().st_mode) == 0o600
    assert [record.key for record in store.records()] == [KEY]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (json.dumps({"version": 2, "keys": {}}), "later Pilothouse"),
        ('{"version": 1, "keys": [{"prov', "damaged"),
        ("[]", "damaged"),
    ],
)
async def test_a_key_file_that_cannot_be_used_is_named_and_left_alone(bench, text, problem):
    store = KeyStore(bench.environ)
    bench.home.mkdir()
    store.path.write_text(text)
    assert store.records() == []
    with pytest.raises(UserError, match=problem):
        await store.save("xai", "", KEY)
    assert store.path.read_text() == text
