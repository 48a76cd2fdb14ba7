"""Git's settings for one repository, as the engine reads them outside the sandbox."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pilothouse.core.safety.git.command_line import GitCommand, parse_git
from pilothouse.core.system.git import GitError, run_git, split_at_nuls

_USERS_OWN_SCOPES: Final = ("system", "global", "command", "unknown")
"""`unknown` is the file that comes with Apple's git."""
_READ_TIMEOUT: Final = 10.0
_MAX_ALIAS_DEPTH: Final = 8


@dataclass(frozen=True)
class GitConfig:
    """Every setting, in the order in which git reads them."""

    entries: tuple[tuple[str, str, str], ...] = ()
    """Each has a scope, a key and a value."""

    def get(self, *keys: str) -> str:
        """Returns the last value of any of the keys, or ""."""
        return "".join([value for _, key, value in self.entries if key in keys][-1:])

    def matching(self, pattern: str) -> list[tuple[str, str]]:
        return [(key, value) for _, key, value in self.entries if re.fullmatch(pattern, key)]

    def without_local_settings(self) -> "GitConfig":
        """For a repository that the model could have made, whose settings must run nothing."""
        return GitConfig(tuple(entry for entry in self.entries if entry[0] in _USERS_OWN_SCOPES))

    def expand_alias(self, command: GitCommand) -> GitCommand:
        """Returns the command that an alias stands for. One that starts a shell stays as it is."""
        for _ in range(_MAX_ALIAS_DEPTH):
            alias = self.get(f"alias.{command.subcommand.lower()}")
            try:
                words = shlex.split(alias)
            except ValueError:
                break
            if not words or alias.startswith("!") or words[0] == command.subcommand:
                break
            inner = parse_git([*words, *command.arguments])
            command = GitCommand(
                inner.subcommand,
                inner.arguments,
                command.folders + inner.folders,
                command.settings + inner.settings,
                command.other_options + inner.other_options,
            )
        return command

    def may_sign(self, command: GitCommand) -> bool:
        always = self.get("commit.gpgsign") or self.get("tag.gpgsign")
        is_asked = command.has("-S -s -u --gpg-sign --sign")
        makes_objects = command.subcommand not in ("init", "config")
        return makes_objects and bool(always or is_asked)

    def addresses(self, command: GitCommand) -> list[str]:
        """Returns the addresses that a fetch, a pull or a push may reach."""
        if command.subcommand not in ("fetch", "pull", "push", "ls-remote", "lfs"):
            return []
        is_named = command.action and command.subcommand != "lfs"
        name = re.escape(command.action) if is_named else ".+"
        known = [value for _, value in self.matching(rf"remote\.{name}\.(push)?url")]
        return list(dict.fromkeys(known)) or ([command.action] if is_named else [])


async def read_config(tree: Path, env: Mapping[str, str]) -> GitConfig:
    """If git cannot read its settings there are none, and the command will say why."""
    try:
        listed = await run_git(
            "config", "--list", "--show-scope", "-z", cwd=tree, env=env, timeout=_READ_TIMEOUT
        )
    except GitError:
        return GitConfig()
    fields = split_at_nuls(listed)
    pairs = zip(fields[::2], fields[1::2], strict=False)
    return GitConfig(tuple((scope, *entry.partition("\n")[::2]) for scope, entry in pairs))
