"""Where the present branch would be pushed, what it would be merged into, and the push itself."""

import re
from dataclasses import dataclass
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.ship.programs import Repository
from pilothouse.core.ship.status import is_rebasing, operation_in_progress
from pilothouse.core.system.base_commit import default_branch

_LONGEST_BRANCH_NAME: Final = 40


@dataclass(frozen=True)
class Branch:
    """The commits that a pull request would hold, and where they would go."""

    name: str
    """Empty if the commits have no branch of their own: on the base or default one, or detached."""
    base: str
    remote: str
    head: str
    commits: str
    """The range, as git takes it."""
    subjects: list[str]
    """Oldest first."""


async def find_branch(repository: Repository, base: str) -> Branch:
    """Reads only what is here, and fetches nothing. Raises `UserError`."""
    root = repository.root
    operation = "rebase" if is_rebasing(root) else operation_in_progress(root)
    if operation:
        raise UserError(f"A {operation} is in progress. Finish it first.")
    head = await repository.head()
    if not head:
        raise UserError("There is no commit yet. Make one with /commit.")
    name = await repository.ask("branch", "--show-current")
    remotes = (await repository.ask("remote")).split()
    remote = await _push_remote(repository, name, remotes)
    default = await default_branch(root, repository.env)
    if not base:
        base = await repository.ask("config", f"branch.{name}.gh-merge-base") or default or ""
    if not base:
        raise UserError("The default branch is not known. Name the one to merge into: /pr BRANCH")
    if base.partition("/")[0] in remotes:
        base = base.partition("/")[2] or base

    commits = f"{await _ref_of_base(repository, base, remote)}..{head}"
    subjects = await repository.ask("log", "--reverse", "--format=%s", commits, "--")
    if not subjects:
        advice = "Make one with /commit."
        if name == base and not remote:
            advice = "There is no remote either. /report gives the text."
        raise UserError(f"There is no commit that {base} lacks. {advice}")
    own_name = "" if name in (base, default) else name
    return Branch(own_name, base, remote, head, commits, subjects.split("\n"))


async def _push_remote(repository: Repository, branch: str, remotes: list[str]) -> str:
    """Follows git's own order."""
    for key in (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote"):
        if (remote := await repository.ask("config", key)) in remotes:
            return remote
    if "origin" in remotes:
        return "origin"
    if len(remotes) > 1:
        raise UserError("There are several remotes. Choose: git config remote.pushDefault NAME")
    return remotes[0] if remotes else ""


async def _ref_of_base(repository: Repository, base: str, remote: str) -> str:
    """In a fork, the pull request goes to `upstream`, as it does with gh."""
    for folder in ("refs/remotes/upstream", f"refs/remotes/{remote}", "refs/heads"):
        if await repository.ask("show-ref", "--verify", f"{folder}/{base}"):
            return f"{folder}/{base}"
    raise UserError(f"There is no branch {base}. Fetch it, or name another: /pr BRANCH")


def branch_name_for(title: str) -> str:
    name = "-".join(re.findall(r"\w+", title.lower()))
    if len(name) > _LONGEST_BRANCH_NAME:
        name = name[: _LONGEST_BRANCH_NAME + 1].rsplit("-", 1)[0]
    return name or "changes"


async def start_branch(repository: Repository, branch: Branch, name: str) -> None:
    """Switches to a new branch at the same commit. Raises `UserError`."""
    if not name or await repository.ask("check-ref-format", "--branch", name) != name:
        raise UserError(f"{name!r} cannot be a branch's name. Give another.")
    for ref in (f"refs/heads/{name}", f"refs/remotes/{branch.remote}/{name}"):
        if name == branch.base or await repository.ask("show-ref", "--verify", ref):
            raise UserError(f"There is a branch {name} already. Give another name.")
    ran = await repository.run("git", "switch", "--no-track", "--create", name)
    if ran.exit_code:
        raise ran.as_error(f"Git could not switch to a new branch {name}. Nothing was pushed.")


async def push(repository: Repository, remote: str, name: str) -> None:
    """Pushes one branch to its own name, whatever its upstream is. Raises `UserError`."""
    refspec = f"refs/heads/{name}:refs/heads/{name}"
    ran = await repository.run_prompting("git", "push", "--set-upstream", "--", remote, refspec)
    if ran.exit_code == 0:
        return
    if "[rejected]" in ran.output:
        advice = f"{remote} has commits that you lack. Run git pull --rebase {remote} {name}"
    elif "[remote rejected]" in ran.output:
        advice = f"{remote} refused it. Put right what it says, and try again."
    elif ran.wanted_a_terminal:
        advice = f"signing in to {remote} failed. Check your key or password."
    else:
        advice = "git or a hook failed. Put that right, and try again."
    raise ran.as_error(f"Not pushed: {advice}")
