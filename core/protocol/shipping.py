"""Committing the work, and opening a pull request for it.

A client asks for a draft, lets the person edit it, and only then sends `Commit` or
`OpenPullRequest`. The engine remembers nothing in between. A failure is the `error` of the
command's `CommandHandled`: a sentence with the next step, and under it what the program printed.

The engine has no terminal. If git needs one, as for a passphrase, and the command says
`has_terminal`, the client gets a `TerminalWanted`, runs that program, and sends `TerminalReturned`.
"""

from typing import Literal

from pilothouse.core.protocol.base import Frozen, Ticketed
from pilothouse.core.protocol.changes import ChangeAuthor, FileStatus
from pilothouse.core.protocol.proof import Proof

Portion = Literal["whole", "agent", "staged"]
"""How much of a file's change is committed: all, the agent's (or one task's), or what is staged."""


class CommitFile(Frozen):
    """A file that differs from the last commit."""

    path: str
    old_path: str = ""
    """Only a rename has one. Whoever chooses `path` also chooses the `whole` of this."""
    status: FileStatus = "modified"
    author: ChangeAuthor = "other"
    added: int = 0
    """A count of lines, in the whole change."""
    removed: int = 0
    portions: tuple[Portion, ...] = ("whole",)
    """Those that can be chosen."""
    chosen: Portion | None = None
    """What is chosen at first."""
    required: bool = False
    """It belongs to a merge, which git commits only as a whole."""
    remark: str = ""
    """A few words to know before choosing it."""


class KeptText(Frozen):
    """Where a client keeps the person's edits, until the engine has used them."""

    file: str
    text: str = ""
    """What they wrote last time, if that came to nothing."""


class DraftCommit(Ticketed):
    """Asks what there is to commit. The reply is `CommitDrafted`. No model is asked."""

    type: Literal["draft_commit"] = "draft_commit"
    task: str = ""
    """A task of the plan, to choose only its changes."""


class CommitDrafted(Ticketed):
    """The reply to `DraftCommit`."""

    type: Literal["commit_drafted"] = "commit_drafted"
    branch: str
    files: tuple[CommitFile, ...]
    message: str
    """Made without a model: the text for a merge, the commit template, or a plain subject."""
    kept: KeptText
    task: str = ""
    tasks: dict[str, str] = {}
    """The title of each task that has uncommitted changes, by its id, in the order of the work."""
    operation: str = ""
    """What this commit would conclude, such as `merge`."""
    proof: Proof | None = None
    is_stale: bool = False
    """Files have changed since `proof`."""
    warnings: tuple[str, ...] = ()


class DraftMessage(Ticketed):
    """Has the model write a message for these changes. The reply is `MessageDrafted`."""

    type: Literal["draft_message"] = "draft_message"
    files: dict[str, Portion]
    task: str = ""


class MessageDrafted(Ticketed):
    """The reply to `DraftMessage`."""

    type: Literal["message_drafted"] = "message_drafted"
    message: str = ""
    problem: str = ""
    """Why there is no message."""


class Commit(Ticketed):
    """Commits these changes and no others, with the person's hooks. The reply is `Shipped`."""

    type: Literal["commit"] = "commit"
    message: str
    files: dict[str, Portion]
    task: str = ""
    has_terminal: bool = False


class DraftPullRequest(Ticketed):
    """Asks what a pull request would be. The reply is `PullRequestDrafted`. Nothing is pushed."""

    type: Literal["draft_pull_request"] = "draft_pull_request"
    base: str = ""
    """The branch to merge into. By default, the default branch."""


class PullRequestDrafted(Ticketed):
    """The reply to `DraftPullRequest`."""

    type: Literal["pull_request_drafted"] = "pull_request_drafted"
    title: str
    body: str
    kept: KeptText
    action: Literal["open", "push", "copy"]
    """What `OpenPullRequest` would do: push and open one, only push, or nothing, with no remote."""
    branch: str
    is_new_branch: bool = False
    """The commits are on no branch of their own, so `branch` is a proposal for one."""
    base: str
    remote: str = ""
    head: str
    """The commit that would be pushed."""
    commit_count: int
    existing: str = ""
    """The address of the branch's open pull request, if it has one."""
    warnings: tuple[str, ...] = ()


class OpenPullRequest(Ticketed):
    """Pushes the branch, never by force, and opens a pull request. The reply is `Shipped`."""

    type: Literal["open_pull_request"] = "open_pull_request"
    title: str
    body: str
    branch: str
    base: str
    head: str
    """As it was drafted. If the branch has moved since, nothing is pushed."""
    as_draft: bool = False
    has_terminal: bool = False


class Shipped(Ticketed):
    """The reply to `Commit` and to `OpenPullRequest`. Every client also gets it as a notice."""

    type: Literal["shipped"] = "shipped"
    summary: str
    is_left_to_person: bool = False
    """The branch is pushed, and the person has to open the pull request with its text."""


class StopShipping(Ticketed):
    """Stops the drafting, commit or push that is under way."""

    type: Literal["stop_shipping"] = "stop_shipping"


class TerminalWanted(Ticketed):
    """Asks the client that sent a command to run a program in its terminal, in the project."""

    type: Literal["terminal_wanted"] = "terminal_wanted"
    argv: tuple[str, ...]
    variables: dict[str, str]
    """To be added to the person's own."""
    reason: str


class TerminalReturned(Ticketed):
    """Says how the program of a `TerminalWanted` ended."""

    type: Literal["terminal_returned"] = "terminal_returned"
    exit_code: int
    output: str = ""


SlowShipCommand = DraftCommit | DraftMessage | Commit | DraftPullRequest | OpenPullRequest
ShipCommand = SlowShipCommand | StopShipping | TerminalReturned
ShipReply = CommitDrafted | MessageDrafted | PullRequestDrafted | Shipped | TerminalWanted
