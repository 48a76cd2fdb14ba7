"""Calls that are written for other agents' tools."""

import json
from pathlib import Path

import pytest

from pilothouse.core.base.errors import ToolError
from pilothouse.core.protocol.replies import ToolCall
from pilothouse.core.tools.built_in import built_in_tools
from pilothouse.core.tools.dialects import translate
from pilothouse.core.tools.function import FunctionTool
from pilothouse.core.tools.toolbox import Toolbox
from support.script import call, calls, says

TOOLBOX = Toolbox(built_in_tools(None, Path()))
OLD_NEW = {"old_string": "a", "new_string": "b"}
EDIT = {"path": "f", "old": "a", "new": "b"}


def translated(name, arguments, toolbox=TOOLBOX):
    return toolbox.translate(ToolCall(id="1", name=name, arguments=arguments))


@pytest.mark.parametrize(
    ("name", "sent", "our_name", "ours"),
    [
        ("Read", {"file_path": "f", "limit": 5}, "read", {"path": "f", "limit": 5}),
        ("read", {"file_path": "f", "path": "f", "pages": None}, "read", {"path": "f"}),
        (
            "read_file",
            {"file_path": "f", "start_line": 3, "end_line": "7"},
            "read",
            {"path": "f", "offset": 3, "limit": 5},
        ),
        ("TaskStop", {"task_id": "1"}, "job", {"id": "1", "action": "stop"}),
        ("TaskOutput", {"task_id": "1", "block": False}, "job", {"id": "1", "action": "output"}),
        (
            "TaskOutput",
            {"task_id": "1", "timeout": 2000},
            "job",
            {"id": "1", "action": "wait", "timeout": 2},
        ),
        (
            "write_stdin",
            {"session_id": 1, "chars": "y\n", "yield_time_ms": 250},
            "job",
            {"id": 1, "action": "write", "text": "y\n"},
        ),
        ("LS", {"path": "d", "ignore": ["*.pyc"]}, "read", {"path": "d"}),
        ("list_directory", {"dir_path": "d"}, "read", {"path": "d"}),
        ("write_file", {"file_path": "f", "content": ""}, "write", {"path": "f", "content": ""}),
        ("Edit", {"file_path": "f", "replace_all": True} | OLD_NEW, "edit", EDIT | {"all": True}),
        ("replace", {"file_path": "f", "instruction": "Mend it."} | OLD_NEW, "edit", EDIT),
        (
            "MultiEdit",
            {"file_path": "f", "edits": [OLD_NEW | {"replace_all": None}]},
            "edit",
            {"path": "f", "edits": [{"old": "a", "new": "b"}]},
        ),
        (
            "Grep",
            {"pattern": "x", "-i": True, "-n": True, "-C": 2, "output_mode": "count"},
            "grep",
            {"pattern": "x", "ignore_case": True, "context": 2, "count": True},
        ),
        (
            "search_file_content",
            {"pattern": "x", "include": "*.py", "no_ignore": False},
            "grep",
            {"pattern": "x", "glob": "*.py", "ignore_case": True},
        ),
        ("glob", {"pattern": "*", "dir_path": "d"}, "glob", {"pattern": "*", "path": "d"}),
        (
            "bash",
            {"command": "make", "description": "Build", "run_in_background": True},
            "bash",
            {"command": "make", "background": True},
        ),
        (
            "Bash",
            {"command": "make", "dangerouslyDisableSandbox": True},
            "bash",
            {"command": "make", "access": "full"},
        ),
        (
            "run_shell_command",
            {"command": "make 2>&1", "dir_path": "a b"},
            "bash",
            {"command": "cd 'a b' && make 2>&1"},
        ),
        (
            "shell",
            {"command": ["bash", "-lc", "a; b"], "workdir": "d", "timeout_ms": 500},
            "bash",
            {"command": "cd d || exit\na; b", "timeout": 0.5},
        ),
        ("KillShell", {"shell_id": "1"}, "job", {"action": "stop", "id": "1"}),
        ("WebFetch", {"url": "u", "prompt": "Sum up"}, "web_fetch", {"url": "u"}),
        ("web_fetch", {"prompt": "See http://a.test/b."}, "web_fetch", {"url": "http://a.test/b"}),
    ],
)
def test_another_agents_call_becomes_ours(name, sent, our_name, ours):
    result = translated(name, sent)
    assert (result.name, result.arguments) == (our_name, ours)
    assert result.as_sent() == ToolCall(id="1", name=name, arguments=sent)
    TOOLBOX.parse(result)


@pytest.mark.parametrize(
    ("name", "sent", "seconds"),
    [
        ("Bash", 2000, 2),
        ("Bash", 60, 60),
        ("bash", 600_000, 600),
        ("bash", 30_000, 30),
        ("bash", 3000, 3000),
        ("bash", 36_000, 36_000),
    ],
)
def test_a_timeout_in_milliseconds_is_told_from_one_in_seconds(name, sent, seconds):
    assert translated(name, {"command": "make", "timeout": sent}).arguments["timeout"] == seconds


@pytest.mark.parametrize(
    ("name", "sent", "named"),
    [
        ("Write", {"file_path": "f", "path": "g", "content": ""}, "file_path: not supported"),
        ("bash", {"command": "rm x", "dry_run": True}, "dry_run"),
        ("bash", {"command": "rm x", "workdir": "a", "cwd": "b"}, "cwd"),
        ("edit", {"path": "f", "old_string": "a"}, "give both `old` and `new`"),
        ("edit", EDIT | {"edits": [OLD_NEW]}, "not both"),
        ("WebSearch", {"query": "x"}, "no tool 'WebSearch'"),
    ],
)
def test_what_would_change_the_meaning_is_refused_by_name(name, sent, named):
    with pytest.raises(ToolError, match=named):
        TOOLBOX.parse(translated(name, sent))


async def test_a_read_runs_without_an_unknown_argument_and_says_so(bench):
    bench.put("a.txt", "one\n")
    run = await bench.use(call("Read", file_path="a.txt", description="Look", encoding="utf-8"))
    assert run.outputs == ["1\tone\n[Ignored, since read does not take it: encoding]"]


def test_a_persons_own_tool_keeps_its_names():
    def read_file(file_path: str, description: str) -> str:
        """Reads."""

    toolbox = Toolbox([*TOOLBOX.tools, FunctionTool(read_file, read_only=True)])
    assert translated("read_file", {"file_path": "f", "description": ""}, toolbox).sent is None


async def test_events_and_hooks_get_our_names_and_the_provider_its_own(bench, server, each_wire):
    bench.put("a.txt", "one two\n")
    edits = [{"old_string": "one", "new_string": "1"}, {"old_string": "two", "new_string": "2"}]
    hook = {"on": "before_tool", "tools": ["edit"], "run": "cat > hook.json"}
    run = await bench.use(call("MultiEdit", file_path="a.txt", edits=edits), hooks=[hook])
    assert (bench.root / "a.txt").read_text() == "1 2\n"
    assert [started.name for started in run.of("tool_started")] == ["edit"]
    assert json.loads((bench.root / "hook.json").read_text())["arguments"]["path"] == "a.txt"
    first, second = (json.dumps(request.body) for request in server.requests[:2])
    for name in ("MultiEdit", "old_string"):
        assert name not in first
        assert name in second


async def test_a_rule_holds_under_another_name(bench):
    run = await bench.use(call("Write", file_path="a.txt", content="x"), deny=["edit(a.txt)"])
    assert [finished.outcome for finished in run.of("tool_finished")] == ["refused"]


async def test_claude_codes_task_starts_a_sub_agent(bench, server):
    server.child("Find the total", says("In cart.py."))
    task = call("Task", description="Look", prompt="Find the total", subagent_type="Explore")
    run = await bench.use(task)
    assert "In cart.py." in run.outputs[0]


async def test_a_list_of_edits_is_made_in_order_or_not_at_all(bench):
    bench.put("a.txt", "a a b\r\n")
    good = [{"old": "a", "new": "c", "all": True}, {"old": "c b", "new": "d\ne"}]
    run = await bench.run(
        calls(call("edit", path="a.txt", edits=[*good, {"old": "zzz", "new": ""}])),
        calls(call("edit", path="a.txt", old="a", new="c", expected_replacements=3)),
        calls(call("edit", path="a.txt", old="", new="lost")),
        calls(call("edit", path="a.txt", edits=good), call("edit", path="b", old="", new="new")),
        says("OK."),
    )
    assert "Edit 3 of 3 failed, so none was made" in run.outputs[0]
    assert "matches 2 places, and you expected 3" in run.outputs[1]
    assert "`old` is empty" in run.outputs[2]
    assert (bench.root / "a.txt").read_bytes() == b"c d\r\ne\r\n"
    assert (bench.root / "b").read_text() == "new"


@pytest.mark.parametrize(
    ("sent", "ours"),
    [
        ({"with_escalated_permissions": False}, {}),
        ({"with_escalated_permissions": True, "justification": "Why."}, {"access": "full"}),
        ({"sandbox_permissions": "require_escalated"}, {"access": "full"}),
    ],
)
def test_codex_s_way_to_leave_the_sandbox_asks_for_full_access(sent, ours):
    assert translated("shell", {"command": "make"} | sent).arguments == {"command": "make"} | ours


@pytest.mark.parametrize("name", ["TodoWrite", "write_todos"])
def test_a_to_do_list_is_not_sent_on_to_write(name):
    with pytest.raises(ToolError, match="No to-do list") as refusal:
        TOOLBOX.parse(translated(name, {"todos": []}))
    assert "Did you mean" not in str(refusal.value)


@pytest.mark.parametrize(("model", "kept"), [("haiku", None), ("openai/gpt-5", "openai/gpt-5")])
def test_a_model_s_nickname_means_the_parent_s_model(model, kept):
    sent = ToolCall(id="1", name="Task", arguments={"prompt": "Look", "model": model})
    (task,) = translate(sent, {"agent": ["tasks"]}).arguments["tasks"]
    assert task.get("model") == kept
