"""What is known of a shell command before it runs."""

from dataclasses import dataclass
from functools import lru_cache

from pilothouse.core.safety.inquiries import may_run_project_code
from pilothouse.core.safety.read_only import is_read_only
from pilothouse.core.safety.shell_syntax import parse_script
from pilothouse.core.safety.wrappers import SimpleCommand, simple_commands


@dataclass(frozen=True)
class Analysis:
    """A command line, the simple commands that it may run, and how far that list can be trusted."""

    command: str
    parts: list[SimpleCommand]
    understood: bool
    """False if it has syntax that could do more than its parts show."""
    parsed: bool
    """False if even its parts may be wrong."""

    @property
    def changing_parts(self) -> list[SimpleCommand]:
        """The parts that are not known to be read-only."""
        return [part for part in self.parts if not is_read_only(part)]

    @property
    def parts_to_allow(self) -> list[SimpleCommand]:
        """The parts that allow rules must cover: those that change things, or else all."""
        return self.changing_parts or self.parts

    @property
    def reads_only(self) -> bool:
        return self.understood and not self.changing_parts

    @property
    def is_harmless_anywhere(self) -> bool:
        """Whether it only reads even with no sandbox to hold it to that."""
        return self.reads_only and not any(map(may_run_project_code, self.parts))


@lru_cache(maxsize=64)
def analyse(command: str) -> Analysis:
    script = parse_script(command)
    # Listing the parts can clear the script's flags, so it comes before they are read.
    parts = list(simple_commands(script))
    return Analysis(command, parts, script.understood, script.parsed)
