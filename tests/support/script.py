"""What the loopback model is told to reply."""

import threading
from dataclasses import dataclass, field


@dataclass
class Call:
    name: str
    arguments: dict | str
    id: str | None = None


@dataclass
class Says:
    text: str = ""
    calls: tuple = ()
    thinking: str = ""
    stop: str | None = None
    input_tokens: int | None = None
    insists: bool = False
    """It is also the reply whenever the engine sends the model back."""
    cut: bool = False
    """The connection drops after the text."""
    then: dict | str | None = None
    """An event that follows the text, and ends the stream."""
    hold: threading.Event | None = None
    """The stream stays open and silent after the text, until this is set."""


@dataclass
class Fails:
    status: int
    """With 0, the connection drops before any answer."""
    body: dict | str = "trouble"
    headers: dict = field(default_factory=dict)


def call(name, /, **arguments):
    return Call(name, arguments)


def says(text, **more):
    return Says(text, **more)


def insists(text):
    return Says(text, insists=True)


def calls(*batch, **more):
    return Says(calls=batch, **more)


def hangs(text=""):
    return Says(text, hold=threading.Event())


def bash(command, **more):
    return call("bash", command=command, **more)


def write(path, content="x\n"):
    return call("write", path=path, content=content)


def task(id, state, **more):
    return call("task_update", id=id, state=state, **more)


def child(id, agent="scout", **more):
    """A task whose script is the server's `child(f"do {id}", …)`."""
    return {"id": id, "agent": agent, "prompt": f"do {id}"} | more


def delegate(*tasks, **more):
    return call("agent", tasks=list(tasks), **more)


def check(id, covers, run=None, **more):
    return {"id": id, "covers": covers.split(), "condition": f"{id} holds", "run": run} | more


def plan(*checks, tasks=("I-001",), title="Make the files"):
    listed = [{"id": id, "title": f"Do {id}"} for id in tasks]
    return call("plan_write", title=title, tasks=listed, checks=list(checks))


def words(count):
    """A long text that does not repeat itself."""
    return " ".join(f"w{number}" for number in range(count))
