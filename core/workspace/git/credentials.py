"""Runs the programs that hold the user's keys, outside the sandbox, for one git command.

So no key and no agent's socket is ever in the sandbox, and whatever the user has set up works as
it does for them: an agent, a smart card, a keychain or a password manager.

Which program runs is decided by the user's own settings. A request supplies only arguments of a
known shape: what to sign, which repository on which host, or whose password.
"""

import os
import re
import shlex
import signal
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pilothouse.core.base.paths import expand_home
from pilothouse.core.system.processes import spawn
from pilothouse.core.workspace.git.channel import ProgramRequest, write_stand_in
from pilothouse.core.workspace.git.config import GitConfig

_SIGNERS: Final = {
    "gpg": ("gpg.program", "gpg.openpgp.program"),
    "gpgsm": ("gpg.x509.program",),
    "ssh-keygen": ("gpg.ssh.program",),
}
"""Each usual program, with the keys that name another in its place."""
_SSH_ARGUMENTS: Final = (
    r"((-[46]|-p\0\d+|-o\0SendEnv=GIT_PROTOCOL|--)\0)*\w[\w.@:%+-]*\0"
    r"git-((upload|receive)-pack|upload-archive|lfs-authenticate|lfs-transfer) [\w ./~@+:%'-]+"
)
"""With a NUL between them."""
_SIGN_WITH_SSH: Final = (
    'cat > "$3" && "$1" -Y sign -n git -f "$2" "$3" < /dev/null >&2 && cat "$3.sig"'
)


@dataclass(frozen=True)
class Credentials:
    """The user's means to sign, and to sign in, as one git command may use them."""

    config: GitConfig
    """Only the settings that the model cannot have written."""
    env: Mapping[str, str]
    home: Path
    folder: Path
    """A private folder, which sandboxed commands can only read."""
    signs_in: bool
    """The command may use ssh and stored passwords."""

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """Returns `env` with what makes git call stand-ins, which are written now."""
        settings = [(keys[0], self._stand_in(name)) for name, keys in _SIGNERS.items()]
        # Housekeeping would go on in the background, and be killed with its locks in place.
        settings += [("gc.auto", "0"), ("maintenance.auto", "false")]
        settings.append(("advice.waitingForEditor", "false"))
        env = dict(env)
        if self.signs_in:
            helper = shlex.quote(self._stand_in("credential", fallback="true"))
            settings += [("credential.helper", ""), ("credential.helper", f"!{helper}")]
            env["GIT_SSH_COMMAND"] = shlex.quote(self._stand_in("ssh"))
            env["GIT_SSH_VARIANT"] = "ssh"
        count = env.get("GIT_CONFIG_COUNT", "")
        first = int(count) if count.isdecimal() else 0
        for number, (key, value) in enumerate(settings, start=first):
            env[f"GIT_CONFIG_KEY_{number}"] = key
            env[f"GIT_CONFIG_VALUE_{number}"] = value
        env["GIT_CONFIG_COUNT"] = str(first + len(settings))
        return env

    async def handle(self, request: ProgramRequest) -> int | None:
        match request.program, request.arguments:
            case "gpg" | "gpgsm", ["--status-fd=2", "-bsau", _]:
                return await self._run([self._signer(request), *request.arguments], request)
            case "ssh-keygen", ["-Y", "sign", *_]:
                return await self._sign_with_ssh(request)
            case "ssh", _ if self.signs_in:
                return await self._connect(request)
            case "credential", ["get"] if self.signs_in:
                return await self._find_password(request)
        return None

    def _stand_in(self, name: str, fallback: str = "") -> str:
        file = self.folder / "helpers" / name
        if not file.exists():
            write_stand_in(file, fallback or name)
        return str(file)

    def _signer(self, request: ProgramRequest) -> str:
        signer = self.config.get(*_SIGNERS[request.program]) or request.program
        return expand_home(signer, self.home)

    async def _sign_with_ssh(self, request: ProgramRequest) -> int:
        key = self.config.get("user.signingkey")
        if not key:
            await request.say("To sign with ssh, the person must set user.signingKey for git.")
            return 1
        with tempfile.TemporaryDirectory(dir=self.folder) as name:
            if key.startswith(("key::", "ssh-")):
                Path(name, "key.pub").write_text(key.removeprefix("key::"))
                key = f"{name}/key.pub"
            words = [self._signer(request), expand_home(key, self.home), f"{name}/payload"]
            return await self._run(["/bin/sh", "-c", _SIGN_WITH_SSH, "sh", *words], request)

    async def _connect(self, request: ProgramRequest) -> int:
        # Git LFS would have ssh listen on a socket in a folder that commands can write.
        arguments = [word for word in request.arguments if not word.startswith("-oControl")]
        if not re.fullmatch(_SSH_ARGUMENTS, "\0".join(arguments)):
            await request.say(
                f"Only git's usual use of ssh is allowed, not: ssh {shlex.join(arguments)}. "
                'If it is needed, set access to "full".'
            )
            return 255
        ssh = self.env.get("GIT_SSH_COMMAND") or self.config.get("core.sshcommand")
        ssh = ssh or shlex.quote(self.env.get("GIT_SSH", "ssh"))
        argv = ["/bin/sh", "-c", f'{ssh} "$@"', "ssh", *arguments]
        if request.env.get("GIT_PROTOCOL") == "version=2":
            argv = ["env", "GIT_PROTOCOL=version=2", *argv]
        return await self._run(argv, request)

    async def _find_password(self, request: ProgramRequest) -> int:
        helpers = [("credential.helper", ""), *self.config.matching(r"credential\.(.+\.)?helper")]
        options = [word for key, value in helpers for word in ("-c", f"{key}={value}")]
        # The request has a path only if it is meant to count.
        options += ["-c", "credential.useHttpPath=true"]
        return await self._run(["git", *options, "credential", "fill"], request)

    async def _run(self, argv: list[str], request: ProgramRequest) -> int:
        stdin, stdout, stderr = request.streams
        try:
            # In no repository, so that no relative path leads to a file of the model's.
            process = await spawn(
                argv, cwd="/", env=self.env, stdin=stdin, stdout=stdout, stderr=stderr
            )
        except OSError as error:
            await request.say(f"{argv[0]} cannot start ({error.strerror}). Tell the person.")
            return 127
        try:
            return await process.wait()
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
