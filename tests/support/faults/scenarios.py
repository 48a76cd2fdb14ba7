"""The kinds of work that a fault cuts off, each with the claims that are its own."""

import os
from dataclasses import dataclass, field

from support.faults import claims
from support.faults.claims import require, require_tree
from support.faults.rig import NO_FAULT, Fault, Start, of_type
from support.script import Call, bash, call, calls, child, delegate, says, words, write

NO_SANDBOX = ("--sandbox", "off")
"""A sandbox costs time, and changes only what commands can do."""
SPARE_REPLIES = [says("Done.")] * 8
"""After a fault, the engine may send the model back."""
HARD_LINKED = ("linked.txt", "twin.txt")


def text(name, version):
    """Returns a file's contents. A mix of two versions is neither, and later ones are longer."""
    return f"{name} is at {version}\n" + f"{version}{'.' * 70}\n" * (20 + version)


def edit(name, version):
    return call("edit", path=name, old=text(name, version - 1), new=text(name, version))


@dataclass
class Aftermath:
    """What a fault left, and what the next start made of it."""

    start: Start
    session: str | None
    """None if the fault came before the session had a log."""
    tree: dict
    entries: list
    """The session's log, like the tree, as the fault left it."""
    recovered_tree: dict = field(default_factory=dict)
    told: str = ""
    """The notices of the next start."""

    def require_taking_back_is_named(self):
        for path, state in self.tree.items() | self.recovered_tree.items():
            is_ours = claims.is_litter(path) or state[0] == "folder" or path == "twin.txt"
            if not is_ours and self.tree.get(path) != self.recovered_tree.get(path):
                require(path in self.told, "What is taken back is named.", (path, self.told))


class Scenario:
    """Some work on a small repository. `before` and `after` are its trees when nothing fails."""

    name = ""
    reaches = ""
    """Words that show, in the log of a run with no fault, that it does what it is here for."""
    made_by_commands = ()
    survives_later_work = True
    """Whether `check` can still do its part after another turn has run a command."""

    def __init__(self, rig):
        self.rig = rig
        self.before = {}
        self.after = {}

    def prepare(self):
        bench = self.rig.bench
        for name in ("plain.txt", "linked.txt", "old/gone.txt", "tool.sh"):
            bench.put(name, text(name, 0))
        os.link(bench.root / "linked.txt", bench.root / "twin.txt")
        (bench.root / "link").symlink_to("plain.txt")
        bench.git("init", "--template=", "-b", "main")
        bench.commit_all()
        self.before = self.rig.tree()

    def act(self, fault):
        raise NotImplementedError

    def check(self, aftermath):
        raise NotImplementedError

    @property
    def versions(self):
        """The trees that have every state in which a file may be found."""
        return [self.before, self.after]

    def require_undo_gives_the_first_tree(self, aftermath):
        expected = self.before
        # What a command does without a checkpoint cannot be undone, and the person is told so.
        if "Checkpoints are off" in aftermath.start.said:
            expected = expected | _only(aftermath.recovered_tree, self.made_by_commands)
        if aftermath.recovered_tree != expected:
            undo = self.rig.start("undo", aftermath.session, "--all")
            claims.went_well(undo, "What was done before the fault can be undone.")
            tree = _only(aftermath.recovered_tree, expected.keys() - self.before) | self.rig.tree()
            require_tree(tree, expected, "Undo gives the first tree.")


class PlainTurn(Scenario):
    """A turn that writes a file in a new folder, edits two, and runs a command."""

    name = "turn"
    reaches = "file_written"
    options = ()
    made_by_commands = ("built.txt",)
    calls = {
        "new/made.txt": write("new/made.txt", text("new/made.txt", 1)),
        "plain.txt": edit("plain.txt", 1),
        "linked.txt": edit("linked.txt", 1),
        "built.txt": bash("cp tool.sh built.part && mv built.part built.txt"),
    }
    """Each call, by the file that it changes. That is also its id."""

    def script(self, server):
        made, plain, linked, built = self._calls()
        reads = [call("read", path=name) for name in ("plain.txt", "linked.txt")]
        server.will(calls(*reads, made, plain), calls(linked, built), *SPARE_REPLIES)

    def act(self, fault):
        return self.rig.run("go", self.script, *self.options, fault=fault)

    def check(self, aftermath):
        claims.success_is_logged(aftermath.start, aftermath.entries)
        started = {entry["call_id"] for entry in of_type(aftermath.entries, "tool_started")}
        results = of_type([*aftermath.entries, *aftermath.start.events], "tool_finished")
        outcomes = {result["call_id"]: result["outcome"] for result in results}
        for path in self.calls:
            id = _id_for(path)
            if aftermath.tree.get(path) != self.before.get(path):
                require(id in started, "Nothing happens before it is in the log.", path)
            is_done = aftermath.recovered_tree.get(path) == self.after[path]
            if outcomes.get(id) == "ok":
                require(is_done, "A call that succeeded has had its effect.", path)
            elif outcomes.get(id) in ("failed", "refused", "skipped"):
                require(not is_done, "A call that failed has had no effect.", path)
        self.require_undo_gives_the_first_tree(aftermath)

    def _calls(self):
        return [Call(it.name, it.arguments, _id_for(path)) for path, it in self.calls.items()]


class Compaction(PlainTurn):
    """A turn whose history is compacted between two edits. A long output is kept in a file."""

    name = "compaction"
    reaches = "A summary of the older work."
    options = NO_SANDBOX
    calls = {"plain.txt": edit("plain.txt", 1), "made.txt": write("made.txt", text("made.txt", 1))}

    def script(self, server):
        plain, made = self._calls()
        server.will(
            calls(call("read", path="plain.txt"), plain, text=words(250)),
            calls(call("read", path="link", limit=1), input_tokens=190_000),
            calls(made, bash("seq 8000")),
            *SPARE_REPLIES,
        )


class Merges(Scenario):
    """Three sub-agents work in worktrees. One passes its check, one has none, and one fails."""

    name = "merges"
    reaches = '"cause":"check"'
    files = {
        "a": ("plain.txt", "new/a.txt"),
        "b": ("linked.txt", "old/gone.txt"),
        "c": ("tool.sh", "c.txt"),
    }
    checks = {"a": "test -f new/a.txt", "b": None, "c": "test ! -e c.txt"}
    work = {
        "a": (edit("plain.txt", 1), write("new/a.txt")),
        "b": (edit("linked.txt", 1), bash("rm old/gone.txt")),
        "c": (edit("tool.sh", 1), write("c.txt")),
    }

    @property
    def versions(self):
        refused = {"tool.sh": ("file", text("tool.sh", 1)), "c.txt": ("file", "x\n")}
        return [self.before, self.after | refused]

    def script(self, server):
        for id, batch in self.work.items():
            read = call("read", path=self.files[id][0])
            server.child(f"do {id}", calls(read, *batch), *SPARE_REPLIES)
        tasks = [child(id, "worker", check=check) for id, check in self.checks.items()]
        server.will(calls(delegate(*tasks)), *SPARE_REPLIES)

    def act(self, fault):
        return self.rig.run("go", self.script, *NO_SANDBOX, fault=fault)

    def check(self, aftermath):
        claims.success_is_logged(aftermath.start, aftermath.entries)
        if not of_type(aftermath.entries, "agent_started"):
            require_tree(aftermath.tree, self.before, "Nothing happens before it is in the log.")
        # Without a checkpoint to start from, they take turns in the project itself.
        if any(write.path.startswith("home/worktrees") for write in aftermath.start.writes):
            for id in self.files:
                self._check_task(id, aftermath)
        self.require_undo_gives_the_first_tree(aftermath)

    def _check_task(self, id, aftermath):
        tree = aftermath.recovered_tree
        changed = [path for path in self.files[id] if tree.get(path) != self.before.get(path)]
        made = self._made_by(id, aftermath.session)
        ends = of_type([*aftermath.entries, *aftermath.start.events], "agent_finished")
        verdicts = {end["outcome"]["verdict"] for end in ends if end["agent"] == id}
        checks = of_type(aftermath.entries, "check_finished")
        if changed:
            require(set(made) <= set(changed), "A merge is all or nothing.", (made, changed))
            passed = any(check["ok"] and check["check"].endswith(id) for check in checks)
            require(passed or not self.checks[id], "Merged work has a logged pass.", changed)
            require(verdicts <= {"ok"}, "A task that failed has changed nothing.", changed)
            return
        require("ok" not in verdicts, "A task that succeeded is merged.", id)
        patches = self.rig.bench.home.glob("sessions/**/*.patch")
        kept = "".join(patch.read_text() for patch in patches)
        lost = [path for path in made if f"b/{path}" not in kept]
        require(not lost, "Work that is not merged is kept as a patch.", lost)

    def _made_by(self, id, session):
        """Returns the files that the sub-agent's log says it changed."""
        if not (self.rig.bench.home / f"sessions/{session}/agents/{id}/log.jsonl").exists():
            return []
        entries = self.rig.entries(f"{session}/agents/{id}")
        results = of_type(entries, "tool_finished")[1:]  # The first is a read.
        return [path for path, result in zip(self.files[id], results, strict=False) if result["ok"]]


class Undo(Scenario):
    """`pilothouse undo` of the second of two turns, which changed files of every kind."""

    name = "undo"
    action = "undo"
    reaches = "files_restored"

    def prepare(self):
        super().prepare()
        self._turn(write("first.txt"))
        (self.session,) = self.rig.sessions()
        command = "rm -r old; ln -sf tool.sh link; chmod +x tool.sh"
        reads = [call("read", path=name) for name in ("plain.txt", "linked.txt")]
        changes = (edit("plain.txt", 1), edit("linked.txt", 1), write("new/deep/made.txt"))
        self._turn(*reads, *changes, bash(command), options=("--continue",))
        self.before = self.rig.tree()

    def act(self, fault):
        return self.rig.start("undo", self.session, fault=fault)

    def check(self, aftermath):
        restorations = of_type(aftermath.entries, "files_restored")
        is_logged = any(entry["action"] == self.action for entry in restorations)
        if aftermath.start.code == 0:
            require(is_logged, "A restoration that succeeded is in the log.")
        elif aftermath.start.code > 0:
            require(not is_logged, "A restoration that failed is not in the log.")
        if "No file was changed" in aftermath.start.said:
            tree = {path: it for path, it in aftermath.tree.items() if not claims.is_litter(path)}
            require_tree(tree, self.before, "If it says that no file was changed, none was.")
        expected = self.after if is_logged else self.before
        require_tree(aftermath.recovered_tree, expected, "It is all or nothing, as the log says.")
        if not is_logged:
            claims.went_well(self.act(NO_FAULT), "It can be tried again.")
            require_tree(self.rig.tree(), self.after, "The second try does what the first should.")

    def _turn(self, *batch, options=()):
        def script(server):
            server.will(calls(*batch), *SPARE_REPLIES)

        claims.went_well(self.rig.run("go", script, *NO_SANDBOX, *options), "The set-up works.")


class Redo(Undo):
    """`/redo` of that undo, through the engine."""

    name = "redo"
    action = "redo"
    reaches = '"action":"redo"'
    survives_later_work = False

    def prepare(self):
        super().prepare()
        claims.went_well(self.rig.start("undo"), "The set-up works.")
        self.before = self.rig.tree()

    def act(self, fault):
        return self.rig.start("send", self.session, '{"type": "redo"}', fault=fault)


class Recovery(Undo):
    """A second fault, in the start that clears up after an undo that was killed half way."""

    name = "recovery"
    reaches = "was cut off"

    def prepare(self):
        super().prepare()
        self.rig.warms = False  # Or the kill would end the warm process.
        self.act(Fault("kill", "chmod shop/tool.sh"))
        require(self.rig.tree() != self.before, "The set-up works.")
        self.rig.warms = True


def _only(tree, paths):
    return {path: state for path, state in tree.items() if path in paths}


def _id_for(path):
    return "call_" + "".join(filter(str.isalnum, path))


SCENARIOS = {it.name: it for it in (PlainTurn, Compaction, Merges, Undo, Redo, Recovery)}
