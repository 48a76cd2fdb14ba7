"""Writes a long session's log."""

import json

REPLY = "Step {0} moves **one**.\n\n```python\ntotal = weigh(tasks[{0}])\n```\n\n- Next: `steal()`"
MESSAGES_PER_TURN = 4


def turn_entries(number, answer):
    """Returns a turn with four messages: a request, a call, its result and an answer."""
    call_id = f"c{number}"
    call = {"name": "bash", "arguments": {"command": f"pytest -k case_{number}"}}
    reply = {"type": "assistant_message", "model": "compat/mock"}
    outcome = {"call_id": call_id, "ok": True, "outcome": "ok", "output": "one passed\n" * 20}
    result = {"status": "done", "session": "long", "text": "", "usage": {}, "cost_usd": None}
    return [
        {"type": "turn_started"},
        {"type": "user_message", "text": f"Now do part {number}."},
        reply | {"parts": [{"type": "call", "id": call_id} | call]},
        {"type": "tool_started", "call_id": call_id} | call,
        {"type": "tool_finished", "name": "bash"} | outcome,
        reply | {"parts": [{"type": "text", "text": answer}]},
        {"type": "result"} | result,
    ]


def write_session(log, cwd, messages, last_words):
    entries = [{"type": "session_started", "format": 1, "session": "long", "cwd": str(cwd)}]
    turns = messages // MESSAGES_PER_TURN
    for number in range(turns):
        answer = REPLY.format(number)
        if number == turns - 1:
            answer += f" {last_words}"
        entries += turn_entries(number, answer)
    log.parent.mkdir(parents=True)
    with log.open("w") as file:
        for id, entry in enumerate(entries, 1):
            print(json.dumps({"id": id, "at": id} | entry, separators=(",", ":")), file=file)
