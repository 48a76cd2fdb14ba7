"""The sandbox on Linux.

A confined command is started by a chain of programs, each of which becomes the next:

1. `nsenter` joins the network that the session's commands share, unless the command may use the
   host's. Without nsenter, each command gets a network of its own. It also joins the mount
   namespace that holds a worktree's overlays.
2. `cover_sockets.py` hides the host's sockets, if there are any. Where it may not make
   namespaces, as under AppArmor, bubblewrap hides them instead. It also hides those below an
   overlay, because the kernel refuses an overlay on a folder that has mounts in it.
3. `bwrap` makes the mounts, drops all privileges and starts the command.
"""

import asyncio
import os
import stat
import sys
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import TYPE_CHECKING, BinaryIO, Final

from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.paths import lies_in
from pilothouse.core.safety.host_sockets import host_sockets
from pilothouse.core.safety.mounts import Mount, shallowest_first
from pilothouse.core.safety.privileges import is_permitted_by_mode
from pilothouse.core.system.processes import CommandPrefix, spawn

if TYPE_CHECKING:
    import ctypes

# These are fixed now, because Pilothouse may be installed in the workspace, where a command writes.
_PYTHON: Final = os.path.realpath(sys.executable)
_COVER_SOCKETS: Final = Path(__file__).with_name("cover_sockets.py").read_text("utf-8")
_MOUNT_OVERLAYS: Final = Path(__file__).with_name("mount_overlays.py").read_text("utf-8")

_CLOSE_ON_EXEC: Final = 1
_NETWORK_TIMEOUT: Final = 10.0
_ISOLATION: Final = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--die-with-parent"),
    *("--cap-drop", "ALL"),
    *("--ro-bind", "/", "/"),
    *("--dev", "/dev"),
    *("--proc", "/proc"),
)
_KERNEL_SETTINGS: Final = Path("/proc/sys")
_CURES: Final = {
    "kernel/apparmor_restrict_unprivileged_userns": (
        "1",
        "AppArmor keeps bubblewrap from making user namespaces. Give it a profile: "
        "echo 'abi <abi/4.0>, profile bwrap PROGRAM flags=(unconfined) { userns, }' "
        "| sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap",
    ),
    "kernel/unprivileged_userns_clone": (
        "0",
        "Allow user namespaces: sudo sysctl kernel.unprivileged_userns_clone=1",
    ),
    "user/max_user_namespaces": (
        "0",
        "Allow user namespaces: sudo sysctl user.max_user_namespaces=15000",
    ),
}
"""Each kernel setting that can stop bubblewrap, with the value that does, and the cure."""


class Bubblewrap:
    """Builds the command line that confines a command, and holds the network that they share."""

    can_move_folders = True

    def __init__(self, program: str, nsenter: str | None, environ: Mapping[str, str]) -> None:
        self._program = program
        self._nsenter = nsenter
        self._environ = environ
        self._namespaces: dict[str, int] = {}
        """The open descriptors that keep the shared network alive, by kind of namespace."""
        self._can_cover_sockets = False

    def cure(self) -> str:
        """Says how to mend a failed self-test, judging by the kernel's settings."""
        for setting, (blocking_value, cure) in _CURES.items():
            with suppress(OSError):
                if (_KERNEL_SETTINGS / setting).read_text().strip() == blocking_value:
                    return cure.replace("PROGRAM", os.path.realpath(self._program))
        return (
            "bubblewrap is installed, but needs unprivileged user namespaces. In a container, "
            "allow those, or rely on the container and start with --sandbox off."
        )

    @property
    def shares_loopback(self) -> bool:
        return bool(self._namespaces)

    async def prepare(self, self_test: Callable[[], Awaitable[str]]) -> str:
        """Keeps as much of the chain as works here. Returns the problem if none of it does."""
        await self._make_network()
        self._can_cover_sockets = await self._cover_script_runs()
        problem = await self_test()
        if problem and not self._can_cover_sockets:
            # Bubblewrap itself cannot mount over a socket that has closed since it was listed.
            problem = await self_test()
        if problem and self._namespaces:
            self.close()
            self._can_cover_sockets = await self._cover_script_runs()
            problem = await self_test()
        return problem

    @contextmanager
    def wrap(self, mounts: list[Mount], cwd: Path, *, network: bool) -> Iterator[CommandPrefix]:
        """Gives the prefix for one command, which must run before the block ends."""
        overlays = next((mount.namespace for mount in mounts if mount.namespace), None)
        argv = self._nsenter_command(shared_network=not network, overlays=overlays)
        needs_empty_network = not network and not self._namespaces

        sockets = _sockets_in_sight(mounts)
        covered = _outside_overlays(sockets, mounts) if self._can_cover_sockets else []
        if covered:
            argv += _cover_command(covered)
        uncovered = sorted(set(sockets).difference(covered))
        mounts = [*mounts, *_socket_mounts(uncovered, mounts)]

        with ExitStack() as open_files:
            status = open_files.enter_context(_file_in_memory(b""))
            contents = {
                mount.path: open_files.enter_context(_file_in_memory(mount.content)).fileno()
                for mount in shallowest_first(mounts)
                if mount.content is not None
            }

            def started(exit_code: int, output: str) -> bool:
                # bubblewrap reports an exit code only for a command that it did start.
                status.seek(0)
                return b'"exit-code"' in status.read()

            argv += [self._program, "--json-status-fd", str(status.fileno()), *_ISOLATION]
            if needs_empty_network:
                argv.append("--unshare-net")
            argv += [*_mount_arguments(mounts, contents), "--chdir", str(cwd), "--"]
            yield CommandPrefix(argv, started, pass_fds=(status.fileno(), *contents.values()))

    async def mount_overlays(self, layers: list[Mount]) -> int | None:
        """Returns a mount namespace with the overlays, in the user namespace of the network."""
        if not self._namespaces:
            return None
        user = self._namespaces["user"]
        argv = [_PYTHON, "-I", "-S", "-c", _MOUNT_OVERLAYS, str(user)]
        for layer in layers:
            assert layer.overlay is not None
            argv += map(str, (layer.source, layer.overlay.upper, layer.overlay.work, layer.path))
        holder = await spawn(
            argv, env=self._environ, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, pass_fds=(user,)
        )
        assert holder.stdin and holder.stdout
        try:
            if await holder.stdout.readline():
                return os.open(f"/proc/{holder.pid}/ns/mnt", os.O_RDONLY)
        except OSError:
            return None
        finally:
            holder.stdin.close()
            await uncancellable(holder.wait())
        return None

    def close(self) -> None:
        for descriptor in self._namespaces.values():
            os.close(descriptor)
        self._namespaces.clear()

    def _nsenter_command(
        self, *, shared_network: bool = True, overlays: int | None = None
    ) -> list[str]:
        if not (self._nsenter and self._namespaces and (shared_network or overlays)):
            return []
        joined = {"user": self._namespaces["user"]}
        if shared_network:
            joined["net"] = self._namespaces["net"]
        if overlays:
            joined["mount"] = overlays
        options = [f"--{kind}=/proc/{os.getpid()}/fd/{fd}" for kind, fd in joined.items()]
        return [self._nsenter, "--preserve-credentials", *options]

    async def _cover_script_runs(self) -> bool:
        # Covering /dev/null with itself tries the mount, and needs no socket.
        argv = [*self._nsenter_command(), *_cover_command(["/dev/null"]), "/bin/sh", "-c", ":"]
        process = await spawn(
            argv, env=self._environ, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL
        )
        return await uncancellable(process.wait()) == 0  # It ends at once.

    async def _make_network(self) -> None:
        """Makes the shared network. It outlives its first process while we hold it open."""
        if self._nsenter is None:
            return
        argv = [self._program, "--unshare-user", "--unshare-net", "--dev-bind", "/", "/"]
        argv += ["/bin/sh", "-c", "echo $$; read line"]
        holder = await spawn(argv, env=self._environ, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        assert holder.stdin and holder.stdout
        try:
            async with asyncio.timeout(_NETWORK_TIMEOUT):
                pid = int(await holder.stdout.readline())
            for kind in ("user", "net"):
                self._namespaces[kind] = os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY)
        except (OSError, ValueError):
            self.close()
        finally:
            holder.stdin.close()
            await uncancellable(holder.wait())


def _cover_command(sockets: list[str]) -> list[str]:
    return [_PYTHON, "-I", "-S", "-c", _COVER_SOCKETS, *sockets, "--"]


def _sockets_in_sight(mounts: list[Mount]) -> list[str]:
    hidden = [mount.path for mount in mounts if mount.access == "hide"]
    shown_again = [
        mount.path
        for mount in mounts
        if mount.access != "hide"
        and any(lies_in(mount.path, folder) and mount.path != folder for folder in hidden)
    ]
    return host_sockets(hidden, shown_again)


def _outside_overlays(sockets: list[str], mounts: list[Mount]) -> list[str]:
    overlaid = tuple(f"{mount.path}/" for mount in mounts if mount.overlay)
    return [socket for socket in sockets if not socket.startswith(overlaid)]


def _socket_mounts(sockets: list[str], mounts: list[Mount]) -> list[Mount]:
    """Returns the mounts that hide the sockets, also where their folder shows at another path."""
    reachable = [path for path in map(Path, sockets) if _can_enter(path.parent)]
    moved = [
        mount.path / path.relative_to(mount.source)
        for mount in mounts
        if mount.source
        for path in reachable
        if path.is_relative_to(mount.source)
    ]
    in_place = [path for path in reachable if not _is_replaced(path, mounts)]
    return [Mount(path, "hide", folder=False) for path in (*in_place, *moved)]


def _is_replaced(path: Path, mounts: list[Mount]) -> bool:
    """Whether another folder is shown in place of the one that holds `path`."""
    covering = [mount for mount in shallowest_first(mounts) if path.is_relative_to(mount.path)]
    return bool(covering) and covering[-1].source not in (None, covering[-1].path)


def _can_enter(folder: Path) -> bool:
    """Whether a sandboxed command can enter a folder. Even as root, it has no privileges."""
    try:
        statuses = [path.stat() for path in (folder, *folder.parents)]
    except OSError:
        return False
    # Any other user has the same rights inside the sandbox as here, where the socket was seen.
    if os.geteuid() != 0:
        return True
    return all(is_permitted_by_mode(status, stat.S_IXGRP, stat.S_IXOTH) for status in statuses)


@cache
def _c_library() -> "ctypes.CDLL":
    import ctypes  # Late, for a quick start.

    return ctypes.CDLL(None, use_errno=True)


def _file_in_memory(content: bytes) -> BinaryIO:
    import ctypes  # Not `os.memfd_create`, which portable builds of Python, as conda's, leave out.

    descriptor = _c_library().memfd_create(b"sandbox", _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    os.pwrite(descriptor, content, 0)
    return os.fdopen(descriptor, "rb", buffering=0)


def _mount_arguments(mounts: list[Mount], contents: Mapping[Path, int]) -> list[str]:
    """`contents` has a descriptor from which to read each mount's `content`."""
    arguments = []
    hidden_folders = []
    for mount in shallowest_first(mounts):
        path = str(mount.path)
        if mount.path in contents:
            arguments += ["--ro-bind-data", str(contents[mount.path]), path]
        elif mount.overlay:
            upper = str(mount.overlay.upper)
            arguments += ["--overlay-src", path, "--overlay", upper, str(mount.overlay.work), path]
        elif mount.source:
            # Not `--bind-try`: without its source, the command would get the real folder.
            option = "--bind" if mount.access == "write" else "--ro-bind"
            arguments += [option, str(mount.source), path]
        elif mount.access != "hide" and not os.access(path, os.F_OK):
            continue  # `--bind-try` forgives only a missing name, not a file in a folder's place.
        elif mount.access == "write":
            arguments += ["--bind-try", path, path]
        elif mount.access == "read":
            arguments += ["--ro-bind-try", path, path]
        elif mount.folder:
            arguments += ["--tmpfs", path]
            hidden_folders.append(path)
        else:
            arguments += ["--dev-bind", "/dev/null", path]
    # Last, so that deeper mounts could be made in them.
    for path in hidden_folders:
        arguments += ["--remount-ro", path]
    return arguments
