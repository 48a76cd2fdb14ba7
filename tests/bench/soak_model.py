"""The soak's model: it does each session's task, and its server has the outages that it is given.

It keeps no state of a task. Each reply follows from the request's history alone, so it makes a side
effect twice if Pilothouse forgets a call. After a call that was cut off it looks before it repeats.
"""

import json
import re
import threading
from collections import Counter

from support.script import Fails, Says, bash, calls, child, delegate, says
from support.server import ModelServer

EFFECTS = 4
FILES = 40
"""So many that a landing can be killed between two of them."""
_LIMIT = {"type": "usage_limit_reached", "message": "The usage limit has been reached"}
OUTAGES = {
    "503": Fails(503),
    "overload": Fails(529, {"error": {"type": "overloaded_error", "message": "Overloaded"}}),
    "dropped connection": Fails(0),
    "broken stream": Says("Half a rep", cut=True),
    "usage limit": Fails(429, {"error": _LIMIT | {"resets_in_seconds": 3}}),
}


def prompt_for(number, *, delegates=False):
    return f"Do soak task {number}." + (" Hand it on." if delegates else "")


def effects_of(number):
    return [f"effect-{number}-{count}" for count in range(EFFECTS)]


def files_of(number):
    return [f"part-{number}-{count}.txt" for count in range(FILES)]


def _commands_of(number):
    """Returns each command by its name, with a test that passes once it has had its effect."""
    file = f"effects-{number}.txt"
    commands = {
        name: (f"echo {name} >> {file}", f"grep -qsx {name} {file}") for name in effects_of(number)
    }
    write = f"for name in {' '.join(files_of(number))}; do echo whole > $name; done"
    edit = f"sed -i 's/^slot {number}$/slot {number} filled/' shared.txt"
    commands[f"files-{number}"] = (f"{write}; {edit}; touch done-{number}", "false")
    return commands


class SoakModel(ModelServer):
    """`outages` names one for some (task, request) pairs. `on_request` is told of each pair."""

    def __init__(self, outages, on_request):
        super().__init__()
        self.served = Counter()
        """How many of each kind of outage."""
        self._outages = outages
        self._on_request = on_request
        self._request_counts = Counter()
        self._lock = threading.Lock()

    def reply_to(self, request):
        task = re.search(r"Do soak task (\d+)\.", request.text)
        if not (task and request.body.get("tools")):
            return says("A summary.")
        number = int(task[1])
        with self._lock:
            self._request_counts[number] += 1
            moment = (number, self._request_counts[number])
            if outage := self._outages.get(moment):
                self.served[outage] += 1
        self._on_request(moment)
        if outage:
            return OUTAGES[outage]
        if "Hand it on." in request.text:
            return _hand_on(number, request)
        return _work(number, request)


def _hand_on(number, request):
    if f"Task {number} is complete." in request.text:
        return says("The worker has done it.")
    return calls(delegate(child("work", "worker", prompt=prompt_for(number))))


def _work(number, request):
    history = json.dumps(request.body["messages"])
    for name, (command, has_had_effect) in _commands_of(number).items():
        if f"made {name}" in request.text:
            continue
        if f"'made %s' {name}" in history:
            command = f"{has_had_effect} || {{ {command}; }}"  # noqa: PLW2901
        return calls(bash(f"{command}; sleep 0.5; printf 'made %s' {name}"))
    return says(f"Task {number} is complete.")
