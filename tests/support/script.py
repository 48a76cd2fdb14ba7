"""What the loopback model is told to reply."""

import threading
from dataclasses import dataclass, field


@dataclass
class Call:
    """A tool call in a reply. Arguments given as text are sent as they are, even if malformed."""

    name: str
    arguments: dict | str
    id: str | None = None


@dataclass
class Says:
    """A reply that the model streams, and any way in which that stream goes wrong."""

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
    keep_alive: dict | str | None = None
    """An event, or a comment, that is sent again and again after the text."""
    hold_in_call: threading.Event | None = None
    """The same, but halfway through the calls."""


@dataclass
class Fails:
    """An HTTP response in place of a stream."""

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
    """Returns a reply that stalls after its text, until the test sets its `hold`."""
    return Says(text, hold=threading.Event())


def bash(command, **more):
    return call("bash", command=command, **more)


def write(path, content="x\n"):
    return call("write", path=path, content=content)


def task(id, state, **more):
    """Returns the call that moves a task of the plan to this state."""
    return call("task_update", id=id, state=state, **more)


def child(id, agent="scout", **more):
    """Returns a task for `delegate`. Script its sub-agent with `server.child(f"do {id}", …)`."""
    return {"id": id, "agent": agent, "prompt": f"do {id}"} | more


def delegate(*tasks, **more):
    return call("agent", tasks=list(tasks), **more)


def check(id, covers, run=None, **more):
    """Returns a check for `plan`. `covers` holds the ids of tasks, with spaces between them."""
    return {"id": id, "covers": covers.split(), "condition": f"{id} holds", "run": run} | more


def plan(*checks, tasks=("I-001",), title="Make the files"):
    """Returns the call that drafts a plan."""
    task_list = [{"id": id, "title": f"Do {id}"} for id in tasks]
    return call("plan_write", title=title, tasks=task_list, checks=list(checks))


def words(count):
    """Returns a long text that does not repeat itself."""
    return " ".join(f"w{number}" for number in range(count))
