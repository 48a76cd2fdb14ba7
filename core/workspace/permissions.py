"""What a call can ask the guard for, and what it is then given."""

from dataclasses import dataclass
from pathlib import Path

from pilothouse.core.protocol.plans import Access
from pilothouse.core.safety.layout import Confinement
from pilothouse.core.safety.policy import Verdict


@dataclass(frozen=True)
class ReadPath:
    """To read a file, or to search a folder."""

    name: str


@dataclass(frozen=True)
class ChangeFile:
    """To work out a change to a file. The change itself is judged once there is a diff to show."""

    name: str
    must_exist: bool


@dataclass(frozen=True)
class ChangeFiles:
    """To work out changes to several files, which are made together or not at all."""

    changes: tuple[ChangeFile, ...]


@dataclass(frozen=True)
class RunCommand:
    """To run a shell command. `access` is what it needs beyond the sandbox's usual rights."""

    command: str
    access: Access | None


@dataclass(frozen=True)
class TypeIntoJob:
    """To give input to a running command. It is judged as a command with that one's rights."""

    job_command: str
    confinement: Confinement | None
    text: str
    has_editing_keys: bool
    folder: Path | None
    """Where the job is now, if that is known."""


@dataclass(frozen=True)
class SearchWeb:
    """To send a query to the search service."""

    query: str


@dataclass(frozen=True)
class CallOutsideTool:
    """To call a tool of an MCP server."""

    full_name: str
    names: tuple[str, ...]
    """All that a rule may call it."""
    subject: str
    """The call, as the person is shown it."""


Permission = (
    ReadPath | ChangeFile | ChangeFiles | RunCommand | TypeIntoJob | SearchWeb | CallOutsideTool
)


@dataclass(frozen=True)
class Grant:
    """The terms on which a call may go ahead."""

    path: Path | None = None
    """The file or folder that was judged, with its links resolved."""
    confinement: Confinement | None = None
    """For a command. With None it runs outside the sandbox."""
    write_verdict: Verdict | None = None
    """For a change to a file. It is enforced when the diff is known."""
    parts: tuple["Grant", ...] = ()
    """For a change to several files: the grant for each."""
