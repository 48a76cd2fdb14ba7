"""The fixtures that any test may use. CONTRIBUTING.md says how tests are written."""

import asyncio
import gc
import itertools
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, settings

from pilothouse.core.client import sockets, spawn
from pilothouse.core.safety.sandbox import Sandbox
from pilothouse.core.settings.home import Home
from support import forks, preloaded, shortcuts
from support.bench import Bench, lacks
from support.disks import ignoring_case
from support.ports import reserved_port
from support.samples import FULL
from support.server import ModelServer
from support.time_limits import lift_short_limits
from support.wires import PROVIDERS

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150 if FULL else 60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

_KEPT_VARIABLES = ("PATH", "TMPDIR", "PYTEST_", "TEXTUAL_SNAPSHOT", "PILOTHOUSE_TEST_")
_LONGEST_FOLDER_NAME = 26
_folder_numbers = itertools.count()


def pytest_configure():
    forks.folder()  # Before there are workers, so that they share it.
    lift_short_limits()


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Spares the garbage collector from walking every imported module, again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


def pytest_sessionfinish():
    """One collection is enough. pytest and then Python would make several, at a second each."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def tmp_path(request, tmp_path_factory):
    """Replaces pytest's, so that only a test that fails leaves its folder behind.

    Files that live for a moment never reach the disk, and removing a whole run's from there can
    take minutes. pytest's own setting for this would give a removed folder's path to the next test.
    """
    name = re.sub(r"\W", "_", request.node.name)[:_LONGEST_FOLDER_NAME]
    folder = tmp_path_factory.mktemp(f"{name}{next(_folder_numbers):05}", numbered=False)
    failures_before = request.session.testsfailed
    yield folder
    if request.session.testsfailed == failures_before:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    """No test can pick up a key, a proxy or a setting from the machine that it runs on."""
    for name in [name for name in os.environ if not name.startswith(_KEPT_VARIABLES)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path.resolve()))
    monkeypatch.setenv("PILOTHOUSE_KEEP_AWAKE", "0")


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    """Only a power cut could tell. The tests of failing disks run in processes of their own."""
    monkeypatch.setattr(os, "fsync", os.fstat)


@pytest.fixture
def server():
    server = ModelServer(is_buffered=True)
    yield server
    server.stop()
    assert server.rejections == []


@pytest.fixture
def port():
    """Nothing listens on it, and no other test can take it."""
    with reserved_port() as reserved:
        yield reserved


@pytest.fixture
def bench(request, monkeypatch, tmp_path, server, tested_sandbox):
    bench = Bench(tmp_path, server)
    monkeypatch.setattr(spawn, "subprocess", preloaded.subprocess_that_forks())
    area = request.path.relative_to(request.config.rootpath).parts
    if "safety" not in area:
        shortcuts.reuse_self_test(monkeypatch, tested_sandbox)
    if "providers" not in area:
        shortcuts.skip_recognising(monkeypatch, server)
    shortcuts.reuse_parsed_css(monkeypatch)
    # The marker that is nearest to the test comes first, and wins.
    for marker in request.node.iter_markers("settings"):
        bench.settings = marker.kwargs | bench.settings
    if tested_sandbox.problem:
        # The default level would then ask before most commands, which few tests are about.
        bench.settings.setdefault("approval", "auto")
    yield bench
    for socket in bench.home.glob("sockets/*"):  # A run that a failed test left behind.
        if connection := spawn.connect_to_engine(Home(bench.home, bench.home), socket.name):
            with connection, suppress(OSError):
                connection.sendall(sockets.STOP)
                connection.recv(1)


@pytest.fixture
def case_insensitive(bench):
    """Puts the bench's project on a disk that ignores letter case."""
    with ignoring_case(bench.root):
        yield


@pytest.fixture(params=PROVIDERS)
def each_wire(request, bench):
    """Repeats the test for each wire format."""
    bench.provider = request.param


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("pilothouse.core.providers.retries.FIRST_DELAY", 0.001)


@pytest.fixture(scope="session")
def tested_sandbox():
    """A closed sandbox that has run its self-test on this machine."""

    async def self_test():
        sandbox = Sandbox(os.environ, wanted=True, on_tested=lambda _: None)
        await sandbox.ready()
        await sandbox.close()
        return sandbox

    with ThreadPoolExecutor() as pool:  # Away from any test's own event loop.
        return pool.submit(asyncio.run, self_test()).result()


@pytest.fixture(scope="session")
def sandbox_problem(tested_sandbox):
    """Why this machine has no working sandbox. It is empty if there is one."""
    return tested_sandbox.problem


@pytest.fixture
def sandbox(sandbox_problem):
    """Skips the test on a machine with no working sandbox."""
    if sandbox_problem:
        lacks(f"There is no sandbox: {sandbox_problem}")


@pytest.fixture(params=["on", "off"])
def with_and_without_sandbox(request, bench):
    if request.param == "on":
        request.getfixturevalue("sandbox")
    bench.environ["PILOTHOUSE_SANDBOX"] = request.param
