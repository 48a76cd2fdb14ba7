"""Sorts git commands by what they need, and says which discard work and which are closed.

Each command has one kind:

- `read` changes nothing, and may join a batch.
- `files` writes at most ordinary files, so it needs no more than any other command.
- `local` changes the repository. So may a subcommand that is not known here, such as an alias.
- `remote` talks to another repository.

Whether it discards work is a separate matter, because a push can do so too.

The same tables judge a command twice: as it is written, for the question, and with the arguments
that it really gets, before it is given anything.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Final, Literal

from pilothouse.core.safety.git.command_line import GitCommand, parse_git
from pilothouse.core.safety.git.config_keys import is_harmless, is_harmless_once
from pilothouse.core.system.repository import current_branch, find_root, has_branch

Kind = Literal["read", "files", "local", "remote"]
_Test = Callable[[GitCommand], bool]


def _always(names: str) -> dict[str, _Test]:
    return dict.fromkeys(names.split(), lambda _: True)


def _with_action(*actions: str) -> _Test:
    return lambda command: command.action in actions


def _with_option(names: str) -> _Test:
    return lambda command: command.has(names)


_FILTERS: Final = "-l --list --contains --no-contains --merged --no-merged --points-at"
_LIST_OPTIONS: Final = f"{_FILTERS} -i --sort --format --color --no-color --column --no-column"
_CONFIG_QUERIES: Final = "-l --list --get --get-all --get-regexp --get-urlmatch"
_CONFIG_READ_OPTIONS: Final = (
    f"{_CONFIG_QUERIES} -f -z --file --local --global --system --worktree --show-origin "
    "--show-scope --name-only --null --bool --int --type --default --includes --all"
)


def _only_lists(further_options: str) -> _Test:
    """For `branch` and `tag`, which make what an operand names unless it is a filter's."""

    def test(command: GitCommand) -> bool:
        is_filtered = any(option in _FILTERS.split() for option in command.options)
        has_known_options = command.has_only(f"{_LIST_OPTIONS} {further_options}")
        return has_known_options and (is_filtered or not command.operands)

    return test


def _reads_config(command: GitCommand) -> bool:
    if not command.has_only(_CONFIG_READ_OPTIONS):
        return False
    names_one_key = len(command.operands) == 1 and "." in command.action
    return names_one_key or command.has(_CONFIG_QUERIES) or command.action in ("get", "list")


_READS: Final[dict[str, _Test]] = {
    **_always("--version version annotate blame cat-file check-attr check-ignore check-mailmap"),
    **_always("check-ref-format cherry count-objects describe diff diff-files diff-index"),
    **_always("diff-tree for-each-ref grep log ls-files ls-tree merge-base name-rev patch-id"),
    **_always("range-diff rev-list rev-parse shortlog show show-branch show-ref status var"),
    "whatchanged": lambda _: True,
    "apply": lambda c: c.has("--check") and c.has_only("--check --stat -R --reverse -v --verbose"),
    "bisect": _with_action("log", "terms"),
    "branch": _only_lists("-a -r -v --all --remotes --verbose --show-current"),
    "clean": lambda c: c.has("-n --dry-run") and c.has_only("-n -d -f -x -X -e --dry-run"),
    "config": _reads_config,
    "fsck": lambda c: not c.has("--lost-found"),
    "hash-object": lambda c: not c.has("-w"),
    "lfs": lambda c: c.action in ("", "env", "ls-files", "status", "version"),
    "notes": _with_action("", "list", "show"),
    "reflog": lambda c: c.action not in ("expire", "delete", "drop", "write"),
    "remote": lambda c: c.action in ("", "get-url") or c.arguments[:2] == ("show", "-n"),
    "rerere": _with_action("diff", "remaining", "status"),
    "sparse-checkout": _with_action("list"),
    "stash": lambda c: c.arguments[:1] in (("list",), ("show",)),
    "submodule": _with_action("", "status"),
    "symbolic-ref": lambda c: len(c.operands) == 1 and c.has_only("-q --quiet --short"),
    "tag": _only_lists("-n -0 -1 -2 -3 -4 -5 -6 -7 -8 -9"),
    "worktree": _with_action("list"),
}
# With any subcommand, these write a file or run a pager, a filter or another program.
_NOT_ONLY_READING: Final = r"(?s)--(ou|op|ext|textc|filters|exec|help).*|-\w*O.*"

_NEED_ONLY_FILES: Final[dict[str, _Test]] = {
    **_always("archive bugreport difftool fast-export format-patch help interpret-trailers"),
    **_always("merge-file stripspace verify-commit verify-tag --help"),
    "apply": lambda c: not c.has("-3 --3way --index --cached -N --intent-to-add"),
    "bundle": _with_action("create", "verify", "list-heads"),
    "config": _with_option("-f --file"),
}
_REACH_A_REMOTE: Final[dict[str, _Test]] = {
    **_always("clone fetch ls-remote pull push"),
    "archive": _with_option("--remote"),
    "lfs": _with_action("clone", "fetch", "lock", "locks", "pull", "push", "unlock"),
    "remote": lambda c: c.action in ("show", "update", "prune") or c.has("-f -a --auto"),
    "submodule": lambda c: c.action in ("add", "update") and not c.has("-N --no-fetch"),
    "subtree": lambda c: c.action in ("add", "pull", "push"),
}
_LEAVE_THE_REPOSITORY_ALONE: Final[dict[str, _Test]] = {
    **_always("ls-remote"),
    "remote": _with_action("show"),
}
_WRITE_CONFIG: Final[dict[str, _Test]] = {
    # `mv` and `rm` do so for a submodule, and the others for an upstream.
    **_always("branch checkout config init mv remote rm sparse-checkout submodule switch worktree"),
}
_RUN_PROGRAMS: Final[dict[str, _Test]] = {
    **_always("filter-branch filter-repo for-each-repo hook mergetool"),
    "bisect": _with_action("run"),
    "rebase": _with_option("-x --exec"),
    "submodule": _with_action("foreach"),
    "clone": _with_option("-u -c --upload-pack --config --template"),
    "init": _with_option("--template"),
    "push": _with_option("--receive-pack --exec"),
    **dict.fromkeys(
        ("archive", "fetch", "ls-remote", "pull"), _with_option("--upload-pack --exec")
    ),
}
_RUN_NO_HOOKS: Final = "archive clone ls-remote"
_CHECK_FILES_OUT: Final = (
    "bisect checkout cherry-pick clean merge pull rebase reset restore revert sparse-checkout "
    "stash switch"
)


def _forces_a_push(command: GitCommand) -> bool:
    if command.has("-n --dry-run"):
        return False
    forcing = "-f -d --force --force-with-lease --force-if-includes --mirror --delete --prune"
    return command.has(forcing) or any(name.startswith(("+", ":")) for name in command.operands)


def _forces(*actions: str) -> _Test:
    return lambda command: command.action in actions and command.has("-f --force")


_LOSES_WORK: Final = "It discards uncommitted work."
_LOSES_RECORD: Final = "It deletes git's record of lost commits."
_REWRITES_HISTORY: Final = "It rewrites the repository's history."
_DISCARD: Final[dict[str, tuple[_Test, str]]] = {
    "branch": (
        lambda c: c.has("-D") or (c.has("-d --delete") and c.has("-f --force")),
        "It deletes a branch, even if that is not merged.",
    ),
    "checkout": (_with_option("-f -p --force --patch --pathspec-from-file"), _LOSES_WORK),
    "checkout-index": (_with_option("-f --force"), _LOSES_WORK),
    "clean": (lambda c: not c.has("-n --dry-run"), _LOSES_WORK),
    "filter-branch": (lambda _: True, _REWRITES_HISTORY),
    "filter-repo": (lambda _: True, _REWRITES_HISTORY),
    "gc": (lambda c: not {"--prune=now", "--prune=all"}.isdisjoint(c.arguments), _LOSES_RECORD),
    "lfs": (lambda c: c.action == "migrate" and "info" not in c.operands, _REWRITES_HISTORY),
    "prune": (lambda c: not c.has("-n --dry-run"), _LOSES_RECORD),
    "push": (_forces_a_push, "It overwrites or deletes history on the remote."),
    "read-tree": (lambda c: c.has("--reset") and c.has("-u"), _LOSES_WORK),
    "reflog": (_with_action("expire", "delete", "drop"), _LOSES_RECORD),
    "reset": (_with_option("--hard --merge"), _LOSES_WORK),
    "restore": (lambda c: c.has("-W --worktree") or not c.has("-S --staged"), _LOSES_WORK),
    "rm": (lambda c: c.has("-f --force") and not c.has("-n --cached --dry-run"), _LOSES_WORK),
    "stash": (_with_action("drop", "clear"), "It deletes stashed work."),
    "submodule": (_forces("deinit", "update"), _LOSES_WORK),
    "switch": (_with_option("-f --force --discard-changes"), _LOSES_WORK),
    "update-ref": (_with_option("-d --stdin"), "It may delete a branch that is not merged."),
    "worktree": (_forces("remove"), _LOSES_WORK),
}
_ASK_FOR_FULL: Final = 'If the person wants that, set access to "full".'


def kind_of(command: GitCommand) -> Kind:
    if _is_in(_READS, command):
        does_more = any(re.fullmatch(_NOT_ONLY_READING, word) for word in command.arguments)
        return "files" if does_more or runs_programs(command) else "read"
    if not command.subcommand or command.arguments[:1] in (("-h",), ("--help",)):
        return "files"
    if inner := _for_each_submodule(command):
        return "files" if kind_of(inner) == "read" else kind_of(inner)
    if _is_in(_REACH_A_REMOTE, command):
        return "remote"
    return "files" if _is_in(_NEED_ONLY_FILES, command) else "local"


def changes_repository(command: GitCommand) -> bool:
    is_harmless_remote = _is_in(_LEAVE_THE_REPOSITORY_ALONE, command)
    return kind_of(command) in ("local", "remote") and not is_harmless_remote


def runs_programs(command: GitCommand) -> bool:
    """Whether its own words can make it run some other program."""
    if command.other_options or not all(map(is_harmless_once, command.settings)):
        return True
    return _is_in(_RUN_PROGRAMS, _for_each_submodule(command) or command)


def writes_config(command: GitCommand) -> bool:
    """Whether it may need to write the config, and nothing in its words could misuse that."""
    needs_it = kind_of(command) == "remote" or _is_in(_WRITE_CONFIG, command)
    return needs_it and not runs_programs(command)


def checks_files_out(command: GitCommand) -> bool:
    """Whether it puts files as they are in some commit, and does nothing else to them."""
    return command.subcommand in _CHECK_FILES_OUT.split() and not runs_programs(command)


def may_run_hooks_remotely(command: GitCommand) -> bool:
    """Whether the project's hooks may run while it has the network and the credentials."""
    return kind_of(command) == "remote" and command.subcommand not in _RUN_NO_HOOKS.split()


def discard_reason(command: GitCommand, cwd: Path) -> str:
    """Says what work the command would discard if it were started in `cwd`, or returns ""."""
    command = _for_each_submodule(command) or command
    test, reason = _DISCARD.get(command.subcommand, (None, ""))
    if test is None or kind_of(command) in ("read", "files"):
        return ""
    if command.subcommand == "checkout" and _checks_out_paths(command, command.folder(cwd)):
        return reason
    if _overwrites_a_branch(command, find_root(command.folder(cwd))):
        return "It overwrites a branch, even if that is not merged."
    return reason if test(command) else ""


def closed_reason(command: GitCommand) -> str:
    """Says why the sandbox can never give the command what it needs, or returns ""."""
    kind = kind_of(command)
    if kind == "remote" and runs_programs(command):
        return (
            "An option of this git command can run another program, which would have your "
            f"credentials. Leave it out. {_ASK_FOR_FULL}"
        )
    if kind != "local":
        return ""
    if command.subcommand == "config":
        return _closed_config_reason(command)
    if command.subcommand == "remote" and command.action in ("add", "set-url"):
        is_safe = all(is_harmless("remote.name.url", word) for word in command.operands)
        return "" if is_safe else f"That address would make git run a program. {_ASK_FOR_FULL}"
    installs = ("install", "uninstall", "update", "start", "register")
    if command.subcommand in ("lfs", "maintenance") and command.action in installs:
        return f"It sets up programs for git to run, which is closed to you. {_ASK_FOR_FULL}"
    return ""


def folders_made_or_removed(command: GitCommand) -> list[str]:
    """Returns the folders of whole working trees or repositories that its operands name."""
    operands = command.operands
    match command.subcommand, operands:
        case "worktree", ["add" | "remove", folder, *_]:
            return [folder]
        case "worktree", ["move", *folders]:
            return folders
        case ("clone", [_, folder]) | ("init", [folder]):
            return [folder]
    return []


def _is_in(table: dict[str, _Test], command: GitCommand) -> bool:
    test = table.get(command.subcommand)
    return test is not None and test(command)


def _for_each_submodule(command: GitCommand) -> GitCommand | None:
    """Returns the command of `git submodule foreach`, if that is one plain git command."""
    line = " ".join(command.arguments)
    found = re.fullmatch(r"(?:-\S+ )*foreach (?:-\S+ )*git ([\w ./=:~^-]+)", line)
    return parse_git(found[1].split()) if found and command.subcommand == "submodule" else None


def _checks_out_paths(command: GitCommand, folder: Path) -> bool:
    """Checking out a path overwrites it. A name that is a branch's too means the branch."""
    if command.has("-b -B --orphan --detach -t --track"):
        return False
    if "--" in command.arguments:
        return command.arguments[-1] != "--"
    if len(command.operands) != 1:
        return bool(command.operands)
    name = command.action
    if name.startswith(":") or any(character in name for character in "*?["):
        return True
    return os.path.lexists(folder / name) and not has_branch(find_root(folder), name)


def _overwrites_a_branch(command: GitCommand, root: Path) -> bool:
    match command.subcommand:
        case "checkout" | "switch":
            names = command.values_of("-B -C --force-create")
            # With no other start, the current branch stays where it is.
            stays = not command.operands
        case "branch" if command.has("-M -C") or (command.has("-m -c") and command.has("-f")):
            names = command.operands[-1:]
            stays = len(command.operands) == 1
        case "branch" if command.has("-f --force") and not command.has("-d -D --delete"):
            names = command.operands[:1]
            stays = False
        case _:
            return False
    if stays and names == [current_branch(root)]:
        return False
    return any(has_branch(root, name) for name in names)


def _closed_config_reason(command: GitCommand) -> str:
    if command.has("--global --system"):
        return (
            "Git's settings outside this repository are closed to you. "
            f"Leave out --global to set it here. {_ASK_FOR_FULL}"
        )
    operands = command.operands
    if command.action in ("set", "unset"):
        operands = operands[1:]
    key, value, *_ = [*operands, "", ""]
    if command.has("--remove-section"):
        is_open = key.startswith(("branch.", "remote.", "submodule."))
    else:
        is_open = is_harmless(key, value) and not command.has("-e --edit --rename-section")
    if is_open:
        return ""
    return (
        f"Git's setting {key or 'file'} is closed to you, as are all that may make git run a "
        f"program. `git -c KEY=VALUE` sets one for a single command. {_ASK_FOR_FULL}"
    )
