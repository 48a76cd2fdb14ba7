"""Writes a long session's log."""

import json

REPLY = "Step {0} moves **one**.\n\n```python\ntotal = weigh(tasks[{0}])\n```\n\n- Next: `steal()`"


def write_session(log, cwd, messages, last_words):
    """Each turn has four messages: a request, a call, its result and an answer."""
    entries = [{"type": "session_started", "format": 1, "session": "long", "cwd": str(cwd)}]
    for n in range(turns := messages // 4):
        call = {"name": "bash", "arguments": {"command": f"pytest -k case_{n}"}}
        text = REPLY.format(n) + f" {last_words}" * (n == turns - 1)
        said = {"type": "assistant_message", "model": "compat/mock"}
        ran = {"call_id": f"c{n}", "ok": True, "outcome": "ok", "output": "one passed\n" * 20}
        ended = {"status": "done", "session": "long", "text": "", "usage": {}, "cost_usd": None}
        entries += [
            {"type": "turn_started"},
            {"type": "user_message", "text": f"Now do part {n}."},
            said | {"parts": [{"type": "call", "id": f"c{n}"} | call]},
            {"type": "tool_started", "call_id": f"c{n}"} | call,
            {"type": "tool_finished", "name": "bash"} | ran,
            said | {"parts": [{"type": "text", "text": text}]},
            {"type": "result"} | ended,
        ]
    log.parent.mkdir(parents=True)
    with log.open("w") as file:
        for id, entry in enumerate(entries, 1):
            print(json.dumps({"id": id, "at": id} | entry, separators=(",", ":")), file=file)
