import shlex

import pytest

from pilothouse.core.safety.git.command_line import parse_git
from pilothouse.core.safety.git.kinds import closed_reason, discard_reason, kind_of


def git(line):
    return parse_git(shlex.split(line))


@pytest.mark.parametrize(
    ("kind", "lines"),
    [
        ("read", "branch --list 'fix/*'; tag -l v1; config user.name; stash show -p; lfs ls-files"),
        ("files", "diff --output=x; -c core.pager=less log; config -f .gitmodules a.b c; add -h"),
        ("files", "submodule foreach git status; submodule foreach --recursive git log -1"),
        ("local", "branch new; tag v1; config user.name A; stash; submodule update -N; alias"),
        ("remote", "-C lib pull; remote update; lfs pull; submodule foreach git pull; clone x"),
    ],
)
def test_a_command_is_sorted_by_what_it_needs(kind, lines):
    assert {line: kind_of(git(line)) for line in lines.split("; ")} == dict.fromkeys(
        lines.split("; "), kind
    )


def test_only_what_loses_work_counts_as_discarding(bench):
    bench.put("docs/a.md")
    bench.put("src/a.py")
    bench.commit_all()
    bench.git("branch", "docs")
    bench.git("update-ref", "refs/remotes/origin/src", "HEAD")
    discarding = (
        "checkout src; checkout -- docs; checkout main docs; checkout '*.py'; reset --ha; "
        "restore -SW a; branch -d -f x; push -fu origin x; push origin :x; stash drop; "
        "submodule foreach git reset --hard; worktree remove --force x; "
        "branch -M main docs; branch -f docs main; checkout -B docs; switch -C docs"
    )
    harmless = (
        "checkout docs; checkout docs --; checkout -b src; restore -S a; branch -d x; push -n -f; "
        "stash push -m drop; commit -m '--hard'; clean -nfd; rm -rf --cached src; reset --keep x; "
        "branch -M trunk; branch -M main; branch -f new; checkout -B new; switch -C new main"
    )
    assert [
        line for line in discarding.split("; ") if not discard_reason(git(line), bench.root)
    ] == []
    assert [line for line in harmless.split("; ") if discard_reason(git(line), bench.root)] == []


def test_settings_that_run_programs_are_closed_and_others_are_not():
    closed = (
        "config core.hooksPath x; config set alias.a '!x'; config --add include.path x; "
        "config filter.a.clean x; config CORE.FSMONITOR x; config --global user.name A; config -e; "
        "config --rename-section branch.a alias; remote add a ext::x; fetch --upload-pack=x; "
        "-c core.sshCommand=x push; lfs install"
    )
    harmless = (
        "config user.email a@b; config set pull.rebase true; config --unset branch.a.remote; "
        "config core.hooksPath; remote add a git@host:a; -c http.postBuffer=9 push; lfs track x"
    )
    assert [line for line in closed.split("; ") if not closed_reason(git(line))] == []
    assert [line for line in harmless.split("; ") if closed_reason(git(line))] == []
