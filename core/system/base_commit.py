"""Finds the commit that a working tree is to be compared with. It only reads the repository."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import one_line
from pilothouse.core.system.git import GitError, run_git

_REMOTES: Final = ("origin", "upstream")
_USUAL_DEFAULT_BRANCHES: Final = ("main", "master")
_FORK_MARK: Final = "..."
"""As in `git diff main...`, it stands for where the branch left the ref before it."""
_SHORT_ID_LENGTH: Final = 7
_DEEPEN: Final = (
    "This clone is shallow. Fetch all branches with their history; with actions/checkout, "
    "set fetch-depth: 0."
)


@dataclass(frozen=True)
class Base:
    """The commit that the old tree comes from."""

    commit: str | None
    """None before the first commit, when the old tree is empty."""
    description: str
    """Completes the sentence "Compared with …"."""
    warning: str = ""


_NO_COMMIT: Final = Base(None, "an empty tree, since there is no commit yet")


async def find_base(
    root: Path, env: Mapping[str, str], ref: str | None, *, option: str = "--base"
) -> Base:
    """Without `ref`, returns where the branch left the default branch. Raises `UserError`.

    `option` is how the person gives a `ref`, for the advice in an error.
    """
    history = await _open_history(root, env, option)
    if ref is not None:
        return await _named_base(history, ref)
    if await history.commit_of("HEAD") is None:
        return _NO_COMMIT
    return await _default_base(history)


async def find_last_commit(root: Path, env: Mapping[str, str]) -> Base:
    """Raises `UserError`."""
    history = await _open_history(root, env, option="")
    commit = await history.commit_of("HEAD")
    return Base(commit, _short(commit)) if commit else _NO_COMMIT


async def _open_history(root: Path, env: Mapping[str, str], option: str) -> "_History":
    if not (root / ".git").exists():
        raise UserError(
            f"{root} is not in a git repository, so there is no old version to compare with. "
            "Change to the project's folder, or start one with: git init"
        )
    try:
        await run_git("rev-parse", "--git-dir", cwd=root, env=env)
    except GitError as error:
        raise UserError(
            f"The repository cannot be read: {one_line(str(error), 400)}. "
            "See that git status works here."
        ) from None
    return _History(root, env, option)


async def default_branch(root: Path, env: Mapping[str, str]) -> str | None:
    """Returns the name of the branch that work is usually merged into, if that can be told."""
    return _default_branch(await _History(root, env, option="").branches())


@dataclass(frozen=True)
class _History:
    """Answers questions about one repository's commits and branches."""

    root: Path
    env: Mapping[str, str]
    option: str
    """How the person names a base."""

    async def ask(self, *arguments: str) -> str | None:
        """Returns None where git says no, which it does by failing."""
        try:
            output = await run_git(*arguments, cwd=self.root, env=self.env)
        except GitError:
            return None
        return output.decode(errors="replace").strip()

    async def commit_of(self, ref: str) -> str | None:
        if ref.startswith(("-", "^")):
            return None
        # In two steps, since `:/text` would take the suffix for part of its text.
        found = await self.ask("rev-parse", "--verify", "--quiet", ref)
        return found and await self.ask("rev-parse", "--verify", "--quiet", f"{found}^{{commit}}")

    async def branches(self) -> dict[str, str]:
        """Returns the local and remote branches, each with the ref that it points at, if any."""
        listing = await self.ask(
            "for-each-ref", "--format=%(refname) %(symref)", "refs/heads", "refs/remotes"
        )
        rows = [line.partition(" ") for line in (listing or "").splitlines()]
        return {ref: target for ref, _, target in rows}

    async def error(self, problem: str, next_step: str) -> UserError:
        """In a shallow clone, whatever is missing was most likely just not fetched."""
        is_shallow = await self.ask("rev-parse", "--is-shallow-repository") == "true"
        return UserError(f"{problem} {_DEEPEN if is_shallow else next_step}")


async def _named_base(history: _History, ref: str) -> Base:
    name = ref.removesuffix(_FORK_MARK)
    commit = await history.commit_of(name)
    if commit is None:
        next_step = (
            f"Give {history.option} a branch, a tag or a commit's id, and fetch it if need be."
        )
        if await history.commit_of(f"origin/{name}"):
            next_step = f"Did you mean origin/{name}?"
        raise await history.error(f"There is no commit {name!r}.", next_step)
    if name != ref:
        return await _fork_point(history, name, [commit])

    description = _short(commit) if commit.startswith(ref) else f"{ref} ({_short(commit)})"
    if await history.ask("merge-base", commit, "HEAD") in (commit, None):
        return Base(commit, description)
    warning = (
        f"{ref} has commits that this branch lacks, so their changes count as undone. "
        f"To compare with where the branch left it, give --base {ref}{_FORK_MARK}"
    )
    return Base(commit, description, warning)


async def _default_base(history: _History) -> Base:
    branches = await history.branches()
    name = _default_branch(branches)
    if name is None:
        raise await history.error(
            "The default branch is not known: there is no origin/HEAD, main or master.",
            f"Give {history.option} the branch or the commit to compare with.",
        )
    local = f"refs/heads/{name}"
    refs = [ref for ref in _refs_of(name) if ref in branches]
    if await history.ask("symbolic-ref", "--quiet", "HEAD") != local:
        return await _fork_point(history, name, refs)

    # On the default branch itself, the work is what has not been pushed.
    refs.remove(local)
    if refs:
        return await _fork_point(history, refs[0].removeprefix("refs/remotes/"), refs)
    return await _named_base(history, "HEAD")


def _default_branch(branches: Mapping[str, str]) -> str | None:
    for remote in _REMOTES:
        if target := branches.get(f"refs/remotes/{remote}/HEAD"):
            return target.removeprefix(f"refs/remotes/{remote}/")
    for name in _USUAL_DEFAULT_BRANCHES:
        if any(ref in branches for ref in _refs_of(name)):
            return name
    only, *others = branches or [""]
    if only.startswith("refs/heads/") and not others:
        return only.removeprefix("refs/heads/")
    return None


def _refs_of(branch: str) -> list[str]:
    return [*(f"refs/remotes/{remote}/{branch}" for remote in _REMOTES), f"refs/heads/{branch}"]


async def _fork_point(history: _History, name: str, refs: list[str]) -> Base:
    """With several copies of one branch, git gives the latest commit that any of them shares."""
    commit = await history.ask("merge-base", "HEAD", *refs)
    if commit is None:
        raise await history.error(
            f"This branch has no commit in common with {name}.",
            f"Give {history.option} the commit to compare with.",
        )
    return Base(commit, f"{_short(commit)}, where this branch left {name}")


def _short(commit: str) -> str:
    return commit[:_SHORT_ID_LENGTH]
