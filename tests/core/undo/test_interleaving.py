"""Two sessions and a user change one tree in a random order, and go back and forth.

Every line that is written says who wrote it, so it can be seen whether any has been lost.
"""

import asyncio
import itertools
import random

import pytest

from pilothouse.core.protocol.base import new_ticket
from pilothouse.core.protocol.commands import Answer, Redo, Rewind, Undo
from support.samples import FULL
from support.script import bash, call, calls, says, write
from support.undoing import during_command, install_program, tree

SEEDS = 10 if FULL else 1
MOVES = 30
QUICK_SECONDS = 0.06
NAMES = ("a.txt", "b.txt", "deep/c.txt", "deep/d.txt", "local.cfg")


class Tree:
    """The shared tree, and the moves that can be made in it."""

    def __init__(self, bench, seed):
        self.bench = bench
        self.random = random.Random(seed)
        self.sessions = {}
        self.numbers = itertools.count()
        self.removed_by_agents = set()
        """A redo removes these again, which is what the person asked for."""

    def files(self):
        return {name: data for name, data in tree(self.bench.root).items() if name in NAMES}

    def lines(self):
        return {line for data, _ in self.files().values() for line in data.decode().splitlines()}

    def new_line(self, author):
        return f"{author}-{next(self.numbers)}."

    def user_saves(self):
        path = self.bench.root / self.random.choice(NAMES)
        lines = path.read_text().splitlines() if path.exists() else []
        lines.insert(self.random.randint(0, len(lines)), self.new_line("user"))
        self.bench.put(path, "".join(f"{line}\n" for line in lines))

    def some_call(self, author):
        name, other = self.random.sample(NAMES[:-1], 2)
        line = self.new_line(author)
        files = self.files()
        if name not in files:
            return write(name, f"{line}\n")
        old = self.random.choice(files[name][0].decode().splitlines())
        self.bench.put(".pilothouse/script", f"echo {line} >> {name}")
        options = [
            call("edit", path=name, old=old, new=f"{old}\n{line}"),
            call("edit", path=name, old=old, new=line),
            bash(f"echo {line} >> {name}"),
            bash(f"sed -i 's/{old}/{line}/' {name}"),
            bash("sh .pilothouse/script"),
            bash(f"rm {name}"),
            bash(f"chmod +x {name}"),
            bash(f"echo {line} > local.cfg"),
        ]
        if other not in files:
            options.append(bash(f"mkdir -p deep; mv {name} {other}"))
        return self.random.choice(options)

    async def agent_works(self, author):
        before = self.lines()
        self.bench.server.will(calls(self.some_call(author)), says("Done."))
        await self.sessions[author].turn()
        self.removed_by_agents |= before - self.lines()

    async def work_is_undone_at_once(self, author):
        before = self.files()
        await self.agent_works(author)
        if self.files() != before:
            await self.ask(author, Undo, ["restore_all", "restore"])
            assert self.files() == before

    async def others_work_during_a_command(self, author):
        (other,) = set(self.sessions) - {author}
        name = self.random.choice(NAMES)
        command = self.random.choice([f"cat {name}; WAIT", f"mypy {name}", "build"])
        async with during_command(self.bench, self.sessions[author], command):
            if self.random.random() < 0.5:
                self.user_saves()
            else:
                await self.agent_works(other)
            if command == "build":
                await asyncio.sleep(QUICK_SECONDS)  # The limit that docs/undo.md states.

    async def person_goes_back(self, author):
        turns = list(self.sessions[author].engine.dispatcher.runtime.state.file_changes.prompts)
        moves = [
            (Undo, {}),
            (Undo, {}),
            (Undo, {"paths": (self.random.choice(NAMES),)}),
            (Redo, {}),
        ]
        if turns:
            fields = {"turn": self.random.choice(turns), "files": True}
            moves.append((Rewind, fields | {"conversation": self.random.random() < 0.5}))
        command, fields = self.random.choice(moves)
        files_before = self.files()
        not_theirs = {line for line in self.lines() if not line.startswith(author)}
        choices = self.random.choice([["restore"], ["merge", "restore"]])
        await self.ask(author, command, choices, **fields)
        lost = not_theirs - self.lines() - self.removed_by_agents
        assert not lost

        if command is not Redo and self.files() != files_before and self.random.random() < 0.5:
            await self.ask(author, Redo, ["restore"])
            assert self.files() == files_before

    async def ask(self, author, command, choices, **fields):
        """Sends a command, gives the first of `choices` that is on offer, and waits for the end."""
        session = self.sessions[author]
        ticket = new_ticket()
        session.send(command(ticket=ticket, **fields))
        async with asyncio.timeout(session.patience):
            while True:
                event = await session.next_event()
                if event.type == "command_handled" and event.ticket == ticket:
                    return
                if event.type == "question_asked" and event.id in self.open_questions(author):
                    choice = next(one for one in choices if one in event.question.choices)
                    session.send(Answer(question=event.id, choice=choice))

    def open_questions(self, author):
        return self.sessions[author].engine.dispatcher.runtime.state.open_questions


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_nobody_else_s_lines_are_lost_unasked_and_redo_reverses_undo(
    bench, monkeypatch, seed
):
    monkeypatch.setattr("pilothouse.core.undo.authorship.QUICK_COMMAND_SECONDS", QUICK_SECONDS)
    install_program(bench, "mypy")
    install_program(bench, "build")
    bench.put(".gitignore", "local.cfg\n")
    shared = Tree(bench, seed)
    for name in ("a.txt", "deep/c.txt", "local.cfg"):
        bench.put(name, "".join(f"{shared.new_line('user')}\n" for _ in range(8)))
    moves = {
        shared.agent_works: 4,
        shared.work_is_undone_at_once: 1,
        shared.others_work_during_a_command: 2,
        shared.person_goes_back: 5,
    }
    async with bench.open(check="off") as first, bench.open(check="off") as second:
        shared.sessions = {"first": first, "second": second}
        for _ in range(MOVES):
            if shared.random.random() < 0.3:
                shared.user_saves()
            (move,) = shared.random.choices(list(moves), list(moves.values()))
            await move(shared.random.choice(["first", "first", "second"]))
    notices = first.notices + second.notices
    assert "unexpected" not in notices.lower()
    assert "No file was changed" not in notices
    assert len(first.of("files_restored")) > 0
