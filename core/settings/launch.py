"""What a client knows when it opens a session. It loads quickly, before any heavy library."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Launch:
    """Where and how to open a session: the folder, the variables and the command line's choices."""

    cwd: Path
    environ: Mapping[str, str] = field(repr=False)
    """The session's variables, which need not be those of the process that runs it."""
    options: Mapping[str, object] = field(default_factory=dict)
    """Settings from the command line, which beat all others."""
    resume: str | None = None
    """The session to reopen."""
    latest: bool = False
    """Reopen the folder's most recent session."""
    attended: bool = True
    """Whether a person is there to answer questions."""
    approve_plan: bool = False
    """The person approves a plan in advance, by a flag."""
    plan: Path | None = None
    """A plan file to start from."""
    trust: bool = False
    """Use the project's own settings files, even if the person has not accepted them."""
    trusted_digest: str = ""
    """If given, `trust` is only for the files that have this digest. See `with_pinned_trust`."""
    trust_predates_hooks: bool = False
    """`trust` was stored by a release that did not use Claude Code's hooks, so it omits those."""
    revived: bool = False
    """This engine takes over from one that died, so its work and its budget go on."""
    borrows_options: bool = False
    """The options were given for another session, so they yield to what this one has kept."""
    detached: bool = False
    """Questions wait for a person, but none may hold up the start."""
    is_hosted: bool = False
    """The engine has a process of its own, so no script is held up while it waits."""
    debug: bool = False
    """The debug log also gets requests and timings."""
    keep_jobs: bool = False
    """The main agent's jobs go on after the session has ended."""
    offers_check: bool = False
    """A project check may be offered. Only the workbench does, as a script would not expect it."""
    worktree: bool = False
    """A new session gets a git worktree of `cwd`'s repository, and a branch, of its own."""
    joins_worktree_of: str | None = None
    """A new session works in this session's worktree, if that has one."""
    offers_worktree: bool = False
    """A new session is offered a worktree if another is live in its tree."""

    @property
    def resumes(self) -> bool:
        return bool(self.resume or self.latest)
