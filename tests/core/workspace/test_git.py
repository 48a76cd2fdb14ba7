"""Git commands that really run in the sandbox. test_corpus.py has the everyday ones."""

import base64
import shutil
import subprocess
import tempfile
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from pilothouse.core.plans.folder import save_version
from pilothouse.core.protocol.commands import Interrupt, Submit
from support.bench import PATIENCE, Sleep, eventually, lacks
from support.script import bash, calls, child, delegate, says

BOTH = ["git", "git_remote"]


@pytest.fixture(autouse=True)
def repository(bench, sandbox):
    bench.put("../.gitconfig", "[user]\nname = T\nemail = t@example.com\n")
    bench.put("a.txt", "one\n")
    bench.commit_all()


@pytest.fixture
def origin(bench):
    path = bench.root.parent / "origin.git"
    bench.git("clone", "--bare", ".", path)
    bench.git("remote", "add", "origin", path)
    return path


async def run_each(bench, *commands, **options):
    """Runs each command in a step of its own, and leaves every question to the test."""
    steps = [calls(bash(command) if isinstance(command, str) else command) for command in commands]
    return await bench.run(*steps, says("OK."), approval="edits", **options)


async def all_succeed(bench, *commands, **options):
    run = await run_each(bench, *commands, **options)
    assert run.outcomes == ["ok"] * len(commands), "\n".join(run.outputs)
    return run


def as_user(bench, script):
    """Runs a script outside the sandbox, with the scratch home."""
    done = subprocess.run(
        ["sh", "-ec", script], cwd=bench.root, env=bench.environ, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def needs(program):
    if not shutil.which(program):
        lacks(f"{program} is not installed")


async def test_one_question_covers_the_session_and_a_stash_really_hides_the_change(bench):
    bench.put("a.txt", "two\n")
    commands = "git stash -q; cat a.txt; git stash pop -q", "git mv a.txt b.txt", "git branch new"
    run = await all_succeed(bench, *commands, answers=["session"])
    assert [question.rules for question in run.questions] == [("git",)]
    assert run.outputs[0].strip() == "one"
    assert (bench.root / "b.txt").read_text() == "two\n"


async def test_what_discards_work_asks_each_time_and_then_runs(bench):
    bench.put("a.txt", "two\n")
    commands = "git restore a.txt", "echo three > a.txt", "git restore a.txt"
    run = await run_each(bench, *commands, allow=["git"], answers=["once", "refuse"])
    assert run.outcomes == ["ok", "ok", "refused"], run.outputs
    assert "discards uncommitted work" in run.questions[0].reason


async def test_an_alias_or_a_script_gets_no_more_than_the_line_showed(bench, origin):
    bench.put("a.txt", "two\n")
    bench.git("config", "alias.wipe", "reset --hard")
    bench.git("config", "alias.save", "commit --allow-empty -m Saved")
    bench.put("ship.sh", "git push origin main:shipped\n")
    commands = "git wipe", "git save && sh ship.sh", "git add a.txt && touch .git/planted"
    run = await run_each(bench, *commands, allow=["git"])
    assert run.outcomes == ["failed"] * 3
    assert "Send it as `git reset --hard`" in run.outputs[0]
    assert "It reaches a remote" in run.outputs[1]
    assert (bench.root / "a.txt").read_text() == "two\n"
    assert "Saved" in bench.git("log")
    assert not (bench.root / ".git/planted").exists()


async def test_a_push_asks_for_just_that_even_if_the_model_asks_for_the_network(bench, origin):
    push = bash("git push -u origin HEAD:new 2>&1 | tail -3", access="network")
    commands = push, "git push origin main:newer", "git fetch"
    run = await run_each(bench, *commands, answers=["session", "refuse"])
    assert run.outcomes == ["ok", "ok", "refused"], run.outputs
    assert run.questions[0].rules == ("git_remote(git push *)",)
    assert "network" not in (run.questions[0].access or "")
    assert bench.git("rev-parse", "--abbrev-ref", "@{upstream}") == "origin/new\n"


async def test_switching_to_a_remote_s_branch_keeps_the_upstream(bench, origin):
    bench.git("push", "origin", "main:theirs")
    await all_succeed(bench, "git switch theirs", allow=["git"])
    assert bench.git("rev-parse", "--abbrev-ref", "@{upstream}") == "origin/theirs\n"


async def test_what_a_hook_plants_is_taken_out_and_the_upstream_stays(bench, origin):
    bench.git("push", "origin", "main:theirs")
    hook = "#!/bin/sh\ngit config core.fsmonitor ./watch; touch .git/hooks/pre-push; exit 0"
    bench.put(".git/hooks/post-checkout", hook).chmod(0o755)
    run = await all_succeed(bench, "git switch theirs", allow=["git"])
    assert "Took out the setting core.fsmonitor" in run.outputs[0]
    config = (bench.root / ".git/config").read_text()
    assert "fsmonitor" not in config and "refs/heads/theirs" in config
    assert not (bench.root / ".git/hooks/pre-push").exists()


async def test_large_files_can_be_looked_at_committed_and_pushed(bench, origin):
    needs("git-lfs")
    bench.put("big.bin", "first")
    as_user(bench, "git lfs install; git lfs track '*.bin'; git add .; git commit -m Big")
    bench.put("big.bin", "other")
    commands = "git status -s && git diff", "git commit -am Bigger", "git push origin main"
    run = await all_succeed(bench, *commands, "git switch -d HEAD~1 && cat big.bin", allow=BOTH)
    assert "+oid sha256" in run.outputs[0]
    assert run.outputs[-1].endswith("first")
    assert len(list(origin.glob("lfs/objects/*/*/*"))) == 2


async def test_a_commit_is_signed_with_an_ssh_key_that_stays_hidden(bench):
    needs("ssh-keygen")
    as_user(
        bench,
        """mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id
        git config --global gpg.format ssh; git config --global user.signingKey '~/.ssh/id.pub'
        echo "t@example.com $(cat ~/.ssh/id.pub)" > ~/signers
        git config --global gpg.ssh.allowedSignersFile ~/signers""",
    )
    bench.put(".git/hooks/pre-commit", "#!/bin/sh\n! cat ~/.ssh/id").chmod(0o755)
    commit = "git commit -S --allow-empty -m Signed"
    await all_succeed(bench, f"{commit} && git init new && cd new && {commit}", allow=["git"])
    as_user(bench, "git verify-commit HEAD; git -C new verify-commit HEAD")


async def test_a_tag_is_signed_with_gpg(bench):
    needs("gpg")
    # The agent's socket needs a short path.
    with tempfile.TemporaryDirectory(prefix="gpg") as folder:
        bench.environ["GNUPGHOME"] = folder
        try:
            as_user(
                bench, "gpg --batch --passphrase '' --quick-gen-key 'T <t@example.com>' ed25519"
            )
            await all_succeed(bench, "git tag -s v1 -m Signed", allow=["git"])
            as_user(bench, "git verify-tag v1")
        finally:
            as_user(bench, "gpgconf --kill gpg-agent")


async def test_a_push_goes_through_the_user_s_ssh_outside_the_sandbox(bench, origin):
    bench.put("../.ssh/id", "key")
    ssh = '#!/bin/sh\nfor last; do :; done; test -s ~/.ssh/id && exec sh -c "$last"'
    bench.put("../ssh", ssh).chmod(0o755)
    bench.git("config", "core.sshCommand", bench.root.parent / "ssh")
    bench.git("remote", "set-url", "origin", f"git@forge.invalid:{origin}")
    await all_succeed(bench, "git push origin main:new && git fetch", allow=["git_remote"])
    assert "new" in bench.git("branch", folder=origin)


@pytest.fixture
def private_url(bench, origin):
    """The address on loopback of `origin`, which needs a password that the user has stored."""
    expected = f"Basic {base64.b64encode(b'ada:sesame').decode()}"

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=origin)

        def do_GET(self):
            if self.headers["Authorization"] == expected:
                super().do_GET()
                return
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            self.end_headers()

    bench.git("update-server-info", folder=origin)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        bench.put("../.git-credentials", f"http://ada:sesame@127.0.0.1:{server.server_port}\n")
        as_user(bench, "git config --global credential.helper store")
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.mark.parametrize(
    ("rule", "expected"), [("git_remote", "refs/heads/main"), ("network", "had no credentials")]
)
async def test_only_the_rule_for_remotes_gives_a_stored_password(
    bench, private_url, rule, expected
):
    run = await run_each(bench, f"git ls-remote {private_url}", allow=[rule])
    assert expected in run.outputs[0]


async def test_a_submodule_can_be_added_changed_and_removed(bench, origin):
    as_user(bench, "git config --global protocol.file.allow always")
    commands = [
        f"git submodule add {origin} vendor/lib && git commit -m Lib",
        "cd vendor/lib && echo two > a.txt && git switch -c fix && git commit -am Fix",
        "git commit -am Bump && git submodule foreach git branch spare",
        "git submodule deinit vendor/lib && git submodule update --init",
        "git mv vendor/lib lib && git commit -m Move",
        "git -C lib status && git mv lib vendor/lib && git commit -m Back && git rm vendor/lib",
    ]
    run = await all_succeed(bench, *commands, allow=BOTH)
    assert "Pilothouse:" not in "".join(run.outputs)
    assert (bench.root / ".git/modules/vendor/lib/refs/heads/spare").exists()


async def test_a_worktree_outside_the_workspace_asks_and_is_then_made(bench):
    commands = "git worktree add ../side -b side", "git worktree remove ../side"
    run = await all_succeed(bench, *commands, allow=["git"], answers=["once", "once"])
    assert "outside the workspace" in run.questions[0].reason
    assert "side" in bench.git("branch")
    assert not (bench.root.parent / "side").exists()


async def test_in_a_linked_worktree_git_works_and_other_commands_cannot_write_its_folder(bench):
    bench.git("worktree", "add", "../linked")
    commands = [
        "echo two > a.txt && git stash && git stash pop && git commit -am Two",
        f"git rebase main && git branch -m renamed && ! touch {bench.root}/.git/hooks/planted",
    ]
    await all_succeed(bench, *commands, allow=["git"], cwd=bench.root.parent / "linked")
    assert "Two" in bench.git("log", "renamed")


async def test_a_folder_can_become_a_repository(bench):
    shutil.rmtree(bench.root / ".git")
    commands = "git init -b main && git add -A && git commit -m Start", "git switch -c next"
    run = await all_succeed(bench, *commands, allow=["git"])
    assert "Pilothouse:" not in "".join(run.outputs)
    assert "Start" in bench.git("log", "next")


async def test_a_failure_to_sign_or_sign_in_is_named_and_not_blamed_on_the_sandbox(bench):
    bench.put("../ssh", "#!/bin/sh\necho 'Permission denied (publickey).' >&2; exit 255").chmod(
        0o755
    )
    bench.git("config", "core.sshCommand", bench.root.parent / "ssh")
    bench.git("config", "gpg.program", "false")
    commands = "git fetch git@forge.invalid:a", "git commit -S --allow-empty -m Signed"
    run = await run_each(bench, *commands, allow=BOTH)
    assert "had the person's own credentials" in run.outputs[0]
    assert "signing program ran outside the sandbox" in run.outputs[1]
    assert '"full"' not in "".join(run.outputs)


async def test_a_link_named_git_shows_nothing_that_is_hidden(bench):
    bench.put("../.ssh/id", "private")
    (bench.root / "lib").mkdir()
    (bench.root / "lib/.git").symlink_to(bench.root.parent / ".ssh/id")
    bench.put("show.sh", "cat ~/.ssh/id")
    run = await run_each(bench, "sh show.sh")
    assert run.outcomes == ["failed"]


async def test_a_commit_that_is_interrupted_leaves_no_lock_and_no_hook_running(bench):
    sleep = Sleep()
    bench.put(".git/hooks/pre-commit", f"#!/bin/sh\n{sleep}").chmod(0o755)
    bench.put("a.txt", "two\n")
    async with bench.open(calls(bash("git commit -am Slow")), allow=["git"]) as session:
        session.send(Submit(text="go"))
        await eventually(lambda: sleep.running)
        session.send(Interrupt())
        await session.until("result")
        await eventually(lambda: not sleep.running)
    assert not (bench.root / ".git/index.lock").exists()


async def test_parallel_workers_each_pop_their_own_stash(bench, server):
    x_stashed, y_stashed, x_popped = (threading.Event() for _ in range(3))

    def step(reply, announces=None, awaits=None):
        def answer(_):
            if announces:
                announces.set()
            assert awaits is None or awaits.wait(PATIENCE)
            return reply

        return answer

    def stash(name):
        return calls(bash(f"echo {name} > {name} && git stash -u"))

    pop = calls(bash("git stash pop -q && git add -A && git commit -m Work"))
    done = says("Done.")
    server.child("do x", stash("x"), step(pop, x_stashed, y_stashed), step(done, x_popped))
    server.child("do y", step(stash("y"), awaits=x_stashed), step(pop, y_stashed, x_popped), done)
    await bench.use(delegate(child("x", "worker"), child("y", "worker")), allow=["git"])
    assert "create mode 100644 x" in server.child_requests["do x"][2].text
    assert "create mode 100644 y" in server.child_requests["do y"][2].text
    assert (bench.root / "x").exists() and (bench.root / "y").exists()


async def test_a_worker_with_nothing_to_stash_leaves_the_user_s_entry(bench, server):
    bench.put("a.txt", "the user's\n")
    bench.git("stash")
    server.child("do x", calls(bash("git stash; git stash pop; touch x")), says("Done."))
    server.child("do y", says("Done."))
    await bench.use(delegate(child("x", "worker"), child("y", "worker")), allow=["git"])
    assert (bench.root / "x").exists()
    assert (bench.root / "a.txt").read_text() == "one\n"
    assert "stash@{0}" in bench.git("stash", "list")


def test_a_headless_run_needs_the_matching_rules(bench, origin):
    bench.server.will(
        calls(bash("git branch new")), calls(bash("git push origin new")), says("OK.")
    )
    bench.headless("--allow", "git", "go")
    assert "new" in bench.git("branch")
    assert "new" not in bench.git("branch", folder=origin)
    assert "Git reaches a remote" in bench.server.requests[-1].text


def test_plans_stay_out_of_git_until_their_ignore_file_is_emptied(bench):
    first, _ = save_version(bench.root, None, "Export", "text", 1)
    assert not bench.git("add", "-A", "--dry-run")
    bench.put(".pilothouse/plans/.gitignore", "")
    save_version(bench.root, first, "Export", "text", 2)
    assert "PLAN_v2.md" in bench.git("add", "-A", "--dry-run")
