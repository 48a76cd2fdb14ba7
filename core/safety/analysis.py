"""What is known of a shell command before it runs."""

from dataclasses import dataclass
from functools import lru_cache

from pilothouse.core.safety.read_only import reads_only
from pilothouse.core.safety.shell_syntax import parse_script
from pilothouse.core.safety.wrappers import SimpleCommand, simple_commands


@dataclass(frozen=True)
class Analysis:
    command: str
    parts: list[SimpleCommand]
    understood: bool
    parsed: bool

    @property
    def changing(self) -> list[SimpleCommand]:
        return [part for part in self.parts if not reads_only(part)]

    @property
    def reads_only(self) -> bool:
        return self.understood and not self.changing

    @property
    def plain_git(self) -> bool:
        """All that it changes is done by `git add`, `commit` or `switch`."""
        return self.understood and bool(self.changing) and all(map(_is_plain_git, self.changing))


@lru_cache(maxsize=64)
def analyse(command: str) -> Analysis:
    script = parse_script(command)
    parts = list(simple_commands(script))
    return Analysis(command, parts, script.understood, script.parsed)


def _is_plain_git(part: SimpleCommand) -> bool:
    verb = part.arguments[:2]
    known = verb[:1] in (["add"], ["commit"], ["switch"]) or verb == ["checkout", "-b"]
    return part.program == "git" and part.plain and not part.writes and known
