"""A project with a bare remote beside it, and a stand-in for gh."""

import json
import shutil
import sys

from pilothouse.core.protocol.base import new_ticket

LINES = "".join(f"line {number}\n" for number in range(1, 21))
ADDRESS = "https://github.example/shop/shop/pull/7"
# Its words and exit codes are those of gh 2.
_GH = f"""#!{sys.executable} -SI
import json, pathlib, sys
folder = pathlib.Path(sys.argv[0]).parent
opened = folder / "opened.json"
if (folder / "signed-out").exists():
    print("To get started with GitHub CLI, please run:  gh auth login", file=sys.stderr)
    sys.exit(4)
if sys.argv[1:3] == ["pr", "view"]:
    if not opened.exists():
        sys.exit("no pull requests found for branch")
    print(json.dumps({{"state": "OPEN", "url": "{ADDRESS}"}}))
elif (folder / "broken").exists():
    sys.exit("pull request create failed: GraphQL: Resource not accessible")
else:
    opened.write_text(json.dumps({{"argv": sys.argv[1:], "body": sys.stdin.read()}}))
    print("{ADDRESS}")
"""


class Project:
    """The bench's project as a repository with one commit, in which git knows who the person is."""

    def __init__(self, bench, *, is_empty=False):
        self.bench = bench
        self.git = bench.git
        self.tools = bench.root.parent / "tools"
        self.tools.mkdir()
        bench.environ["PATH"] = f"{self.tools}:{bench.environ['PATH']}"
        bench.environ["GIT_CONFIG_NOSYSTEM"] = "1"
        self.settings = bench.root.parent / ".gitconfig"
        self.settings.write_text("[user]\nname = Ada\nemail = ada@example.com\n")
        self.git("init", "-b", "main")
        if not is_empty:
            bench.put("a.txt", LINES)
            bench.put("b.txt", LINES)
            self.git("add", ".")
            self.git("commit", "-m", "feat(shop): open the doors")

    def add_hook(self, name, script):
        self.bench.put(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)

    def add_remote(self):
        self.git("clone", "--bare", ".", "../remote.git")
        self.git("remote", "add", "origin", "../remote.git")
        self.git("fetch", "origin")
        (self.tools / "gh").write_text(_GH)
        (self.tools / "gh").chmod(0o755)

    def remove_gh(self):
        """Leaves only git on the path, since the machine may have a real gh."""
        (self.tools / "gh").unlink()
        (self.tools / "git").symlink_to(shutil.which("git"))
        self.bench.environ["PATH"] = str(self.tools)

    def commit_file(self, name, content="x\n", subject="Add a file"):
        self.bench.put(name, content)
        self.git("add", name)
        self.git("commit", "-m", subject)

    @property
    def status(self):
        return self.git("status", "--short").splitlines()

    @property
    def subjects(self):
        return self.git("log", "--format=%s").splitlines()

    @property
    def remote_branches(self):
        return self.git("branch", "--format=%(refname:short)", folder="../remote.git").split()

    @property
    def opened(self):
        """What gh was given to open a pull request, if it was."""
        file = self.tools / "opened.json"
        return json.loads(file.read_text()) if file.exists() else None


async def ask(session, command):
    """Returns a command's last reply, or its error."""
    ticket = new_ticket()
    session.send(command.model_copy(update={"ticket": ticket}))
    handled = await session.until("command_handled", lambda event: event.ticket == ticket)
    replies = [event for event in session.events if getattr(event, "ticket", 0) == ticket]
    return handled.error or replies[-2]
