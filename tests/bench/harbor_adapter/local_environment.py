"""Stands in for a task's container where there is no Docker, so that the adapter can be tested.

Commands see this machine's files, read-only, and a scratch folder at each path that Harbor writes
to. They share this machine's network and processes. So it is only for a scripted model.
"""

import asyncio
import os
import shutil
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult

WRITABLE = ["app", "installed-agent", "logs", "scratch", "solution", "srv", "tests"]
INHERITED = ("PATH", "SSL_CERT_", "UV_")
"""How the names begin of the variables with which uv is found, and reaches its index."""
MARK = "HARBOR_LOCAL_ROOT"


class LocalEnvironment(BaseEnvironment):
    """Runs each command under bubblewrap, as the current user."""

    @staticmethod
    def type():
        return "local"

    def _validate_definition(self):
        if not shutil.which("bwrap"):
            raise RuntimeError("This environment needs bubblewrap. Install it.")

    async def start(self, force_build):
        self._root = Path(tempfile.mkdtemp(prefix="harbor-local-"))
        for name in [*WRITABLE, "logs/agent", "logs/verifier", "logs/artifacts"]:
            (self._root / name).mkdir()
        await self.upload_dir(self.environment_dir, "/app")

    async def stop(self, delete):
        """As with a container, all that was started in it ends."""
        mark = f"{MARK}={self._root}\0".encode()
        for environ in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if mark in environ.read_bytes():
                    os.kill(int(environ.parent.name), signal.SIGKILL)
        shutil.rmtree(self._root, ignore_errors=True)

    async def upload_file(self, source_path, target_path):
        shutil.copy(source_path, self._outside(target_path))

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self._outside(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path, target_path):
        shutil.copy(self._outside(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self._outside(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        """As with `docker exec`, a command goes on when the wait for it is given up."""
        variables = {name: os.environ[name] for name in os.environ if name.startswith(INHERITED)}
        variables |= {"HOME": "/scratch", "TMPDIR": "/scratch", MARK: str(self._root)}
        process = await asyncio.create_subprocess_exec(
            *("bwrap", *self._bwrap_options(), "--chdir", cwd or "/app", "bash", "-c", command),
            env=variables | (self._merge_env(env) or {}),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        async with asyncio.timeout(timeout_sec):
            stdout, stderr = await process.communicate()
        return ExecResult(
            stdout=stdout.decode(errors="replace"),
            stderr=stderr.decode(errors="replace"),
            return_code=process.returncode,
        )

    def _bwrap_options(self):
        mounts = ["--dev", "/dev", "--bind", "/proc", "/proc"]
        for path in Path("/").iterdir():
            if path.name not in ("dev", "proc", *WRITABLE):
                mounts += ["--ro-bind-try", str(path), str(path)]
        for name in WRITABLE:
            mounts += ["--bind", str(self._root / name), f"/{name}"]
        return mounts

    def _outside(self, path):
        return self._root / str(path).lstrip("/")
