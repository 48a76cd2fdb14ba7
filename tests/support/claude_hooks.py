"""Writes hooks as Claude Code's settings have them."""

import json
import shlex

USER = "../.claude/settings.json"
PROJECT = ".claude/settings.json"


def hook(event, command, matcher="", **more):
    return event, {"matcher": matcher, "hooks": [{"type": "command", "command": command} | more]}


def put_hooks(bench, *hooks, file=USER, **settings):
    table = {}
    for event, group in hooks:
        table.setdefault(event, []).append(group)
    bench.put(file, json.dumps({"hooks": table} | settings))


def answering(**fields):
    """Returns a command that gives these fields as its `hookSpecificOutput`."""
    return f"echo {shlex.quote(json.dumps({'hookSpecificOutput': fields}))}"
