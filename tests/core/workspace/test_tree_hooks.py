"""Hooks that live in the working tree are closed, and git can still check them out."""

import pytest

from pilothouse.core.safety.denials import SandboxedRun, denial_hint
from pilothouse.core.safety.destructive import Places
from pilothouse.core.safety.git.config_files import entries_of
from pilothouse.core.safety.git.tree_hooks import HookPath, hook_holding
from pilothouse.core.safety.layout import Confinement, SandboxLayout
from pilothouse.core.safety.policy import Policy
from pilothouse.core.safety.rules import parse_rule
from support.policies import effect_of
from support.script import bash, call, calls, child, delegate, says, write

HOOK = "#!/bin/sh\ntrue\n"


@pytest.fixture
def repository(bench):
    bench.put("../.gitconfig", "[user]\nname = T\nemail = t@example.com\n")
    bench.put(".husky/pre-push", HOOK)
    bench.commit_all()


def closed_of(root, *names, **options):
    home = root.parent
    layout = SandboxLayout(root, home, (), (), git_config_files=(home / ".gitconfig",), **options)
    return [name for name in names if hook_holding(root / name, layout.hook_paths())]


async def run_each(bench, *commands, **options):
    steps = [calls(bash(command) if isinstance(command, str) else command) for command in commands]
    return await bench.run(*steps, says("OK."), **options)


def test_a_config_file_is_read_as_git_reads_it(bench):
    text = (
        '# [a] b = c\r\n[Core] HooksPath = "my hooks;#"/a\\\n b ; why\n\tbare\n'
        '[includeIf "gitdir:~/A b/"]\n path=../x\\\\y # "\n[alias]\nl = "!f() { \\"[x]\\"; }"\n'
    )
    file = bench.put("config", text)
    listed = bench.git("config", "--file", file, "--list", "-z").split("\0")[:-1]
    assert entries_of(file) == [entry.partition("\n")[::2] for entry in listed]


@pytest.mark.parametrize(
    ("file", "text", "closed", "left_open"),
    [
        (".git/config", "[core]\nhooksPath=.husky/_", ".HUSKY/pre-commit", ".husky.md"),
        ("../.gitconfig", "[core]\nhooksPath=tools/hooks", "tools/hooks/lib.sh", "tools/a"),
        (".git/config", "[core]\nhooksPath=.", "pre-commit", "a.py"),
        (".git/config", '[includeIf "onbranch:x"]\npath=../team.cfg', "team.cfg", ".husky/a"),
        (".git/hooks/pre-commit", "ARGS=(hook-impl --config=ci/a.yaml)", "ci/a.yaml", "ci/b"),
        (".git/hooks/pre-push", "lefthook run", "lefthook-local.yml", ".pre-commit-config.yaml"),
        (".git/hooks/commit-msg", "pre-commit run", ".pre-commit-config.yaml", "lefthook.yml"),
    ],
)
def test_what_the_settings_lead_to_is_closed_and_no_more(tmp_path, file, text, closed, left_open):
    root = tmp_path.resolve() / "shop"
    (root / ".git/hooks").mkdir(parents=True)
    (root / file).write_text(text)
    assert closed_of(root, closed, left_open) == [closed]


def test_links_submodules_and_worktrees_are_followed(bench, repository):
    (bench.root / ".git/hooks/pre-commit").symlink_to("../../scripts/check")
    bench.git("config", "include.path", "../team.cfg")
    bench.put("team.cfg", "[core]\nhooksPath = .githooks\n")
    bench.git("-c", "protocol.file.allow=always", "submodule", "add", bench.root, "libs/one")
    bench.git("-C", "libs/one", "config", "core.hooksPath", ".husky/_")
    bench.git("worktree", "add", "trees/fix")
    names = ["scripts/check", ".githooks/a", "libs/one/.husky/a", "trees/fix/.githooks/a"]
    assert closed_of(bench.root, *names, ".husky/a", "scripts/other") == names
    merged_back = ["scripts/check", "team.cfg"]
    assert closed_of(bench.root / "trees/fix", *merged_back, origins=(bench.root,)) == merged_back


@pytest.mark.parametrize(
    ("rule", "effect"),
    [
        ("edit", "ask"),
        ("edit(**)", "ask"),
        ("edit(tools)", "ask"),
        ("edit(tools/hooks/pre-push)", "allow"),
    ],
)
def test_only_a_rule_that_names_a_hook_allows_editing_it(tmp_path, rule, effect):
    hooks = [HookPath(tmp_path / "tools/hooks", "is among git's hooks")]
    places = Places(tmp_path, tmp_path, tmp_path.parent)
    policy = Policy("auto", [parse_rule(rule, "allow")], places, find_hooks=lambda: hooks)
    path = tmp_path / "tools/hooks/pre-push"
    assert policy.judge_write(path, path).effect == effect


@pytest.mark.parametrize(
    ("command", "effect"),
    [
        ("echo a > team.cfg", "deny"),
        ("cp a team.cfg", "deny"),
        ("tee -a team.cfg", "deny"),
        ("git add . && cp a team.cfg", "deny"),
        ("git stash; ln -s a team.cfg", "deny"),
        ("git mv a team.cfg", "deny"),
        ("git init && cp a .git/hooks/pre-commit", "deny"),
        ("git init && cat a >> .git/config", "deny"),
        ("git init && cat a >> .git/info/exclude", "allow"),
        ("git add . && cp a b", "allow"),
        # These are as any other command that may discard work.
        ("git restore --source main team.cfg", "ask"),
        ("git checkout main -- team.cfg", "ask"),
    ],
)
def test_a_missing_hook_file_may_be_checked_out_but_not_made(tmp_path, command, effect):
    (tmp_path / "a").touch()
    hooks = [HookPath(tmp_path / "team.cfg", "is part of git's config")]
    policy = Policy(
        "auto", [], Places(tmp_path, tmp_path, tmp_path.parent), find_hooks=lambda: hooks
    )
    assert effect_of(policy, command, grants_git=True) == effect


def test_an_install_that_succeeds_says_why_husky_did_not(tmp_path):
    output = "> prepare\n> husky\n\nerror: could not lock config file .git/config: Read-only\n"
    places = (tmp_path, tmp_path, tmp_path)
    failed = False
    run = SandboxedRun("npm install", output, failed, Confinement(writes=True), *places, list, list)
    assert "Husky could not set up" in denial_hint(run)


async def test_a_command_cannot_write_hooks_even_in_a_missing_folder(bench, sandbox, repository):
    bench.git("config", "core.hooksPath", ".husky/_")
    bench.put("../.gitconfig", "[core]\nhooksPath = tools/hooks\n")
    bench.put("make.sh", "mkdir -p tools/hooks; echo false > tools/hooks/pre-push")
    steps = "echo false >> .husky/pre-push", "sh make.sh", write(".husky/pre-commit")
    run = await run_each(bench, *steps, approval="auto", allow=["edit"], answers=["once"])
    assert run.outcomes == ["failed", "failed", "ok"], run.outputs
    assert all("which is among git's hooks" in output for output in run.outputs[:2])
    assert [question.choices for question in run.questions] == [("once", "refuse")]
    assert (bench.root / ".husky/pre-push").read_text() == HOOK
    assert not (bench.root / "tools").exists()


async def test_the_rest_of_a_git_line_cannot_add_a_hook(bench, sandbox, repository):
    bench.git("config", "core.hooksPath", "hooks")
    copies = "cp .husky/pre-push .git/hooks/; mkdir -p hooks; cp .husky/pre-push hooks/"
    run = await run_each(bench, f"git add . && {{ {copies}; }}", allow=["git"])
    assert run.outcomes == ["failed"]
    assert not list(bench.root.glob("**/hooks/pre-push"))


async def test_a_line_typed_into_a_job_may_not_make_one_either(bench, sandbox, repository):
    bench.git("config", "include.path", "../team.cfg")
    typing = call("job", action="write", id="1", text="echo a > team.cfg\n")
    run = await run_each(bench, bash("bash --norc", background=True), typing, approval="auto")
    assert "team.cfg is part of git's config" in run.outputs[1]
    assert not (bench.root / "team.cfg").exists()


async def test_a_checkout_changes_hooks_and_then_a_push_asks_once(bench, sandbox, repository):
    bench.git("clone", "--bare", ".", "../origin.git")
    bench.git("remote", "add", "origin", bench.root.parent / "origin.git")
    bench.git("switch", "-c", "other")
    bench.put(".husky/pre-push", f"{HOOK}# Changed\n")
    bench.git("commit", "-am", "Change the hook")
    bench.git("switch", "main")
    bench.git("config", "core.hooksPath", ".husky/_")
    push = "git push origin HEAD"
    # A new worktree has copies of the same hooks, which are no change.
    commands = "git worktree add fix", push, f"git switch other && {push}", push, push
    options = {"approval": "edits", "allow": ["git", "git_remote"], "answers": ["once"]}
    run = await run_each(bench, *commands, **options)
    assert run.outcomes == ["ok", "ok", "failed", "ok", "ok"], run.outputs
    assert "Send it as a command of its own" in run.outputs[2]
    (question,) = run.questions
    assert "Hooks have changed in this session: .husky/pre-push" in question.reason
    notices = [event.text for event in run.events if event.type == "notice"]
    assert sum("hooks changed while a command ran" in text for text in notices) == 1


async def test_a_worker_cannot_write_its_copy_of_a_linked_hook(bench, server, sandbox, repository):
    (bench.root / ".git/hooks/pre-push").symlink_to("../../.husky/pre-push")
    server.child("do x", calls(bash("touch x; echo false > .husky/pre-push")), says("Done."))
    server.child("do y", says("Done."))
    await bench.use(delegate(child("x", "worker"), child("y", "worker")))
    assert "which is git's pre-push hook" in server.child_requests["do x"][1].text
    assert (bench.root / "x").exists()
    assert (bench.root / ".husky/pre-push").read_text() == HOOK
