"""A patch passes the guards of `edit` and `write`, and changes all of its files or none."""

import json
from pathlib import Path

import pytest

from pilothouse.core.protocol.commands import Undo
from pilothouse.core.protocol.replies import ToolCall
from pilothouse.core.tools.built_in import built_in_tools
from pilothouse.core.tools.toolbox import Toolbox
from support.script import call, calls, says

EDIT_A = "*** Update File: a.txt\n@@\n-one\n+1"
ADD_NEW = "*** Add File: sub/new.txt\n+new"


def text_of(*sections):
    return "\n".join(["*** Begin Patch", *sections, "*** End Patch"])


def patch(*sections):
    return call("apply_patch", input=text_of(*sections))


def tree(bench):
    files = (path for path in bench.root.rglob("*") if path.is_file())
    names = {str(path.relative_to(bench.root)): path for path in files}
    return {name: path.read_bytes() for name, path in names.items() if not name.startswith(".")}


@pytest.mark.parametrize(
    ("model", "is_offered"),
    [
        ("openai/gpt-5.4", True),
        ("openrouter/openai/gpt-oss-120b", True),
        ("openai/codex-mini-latest", True),
        ("anthropic/claude-sonnet-4-6", False),
        ("codex/qwen3", False),
    ],
)
def test_it_is_offered_only_to_models_that_know_it(model, is_offered):
    toolbox = Toolbox(built_in_tools(None, Path()))
    toolbox.fit_to(model)
    assert ("apply_patch" in toolbox.names) == is_offered


HEREDOC = f"apply_patch <<'EOF'\n{text_of(EDIT_A)}\nEOF\n"


@pytest.mark.parametrize(
    ("name", "sent", "path"),
    [
        ("bash", {"command": HEREDOC}, "a.txt"),
        ("bash", {"command": f"cd 'my app' && {HEREDOC}"}, "my app/a.txt"),
        ("shell", {"command": ["bash", "-lc", HEREDOC], "workdir": "d"}, "d/a.txt"),
        ("shell", {"command": ["apply_patch", text_of(EDIT_A)]}, "a.txt"),
        ("apply_patch", {"patch": text_of(EDIT_A)}, "a.txt"),
        ("apply_patch", text_of(EDIT_A), "a.txt"),
        ("bash", {"command": f"cat <<EOF | apply_patch\n{text_of(EDIT_A)}\nEOF"}, "a.txt"),
        ("bash", {"command": f"cd $DIR && {HEREDOC}"}, None),
        ("bash", {"command": f"echo {HEREDOC}"}, None),
    ],
)
def test_a_command_that_only_applies_a_patch_becomes_the_tool(name, sent, path):
    ours = Toolbox(built_in_tools(None, Path())).translate(
        ToolCall(id="1", name=name, arguments=sent)
    )
    if path:
        assert ours.name == "apply_patch"
        assert ours.arguments == {"input": text_of(EDIT_A.replace("a.txt", path))}
    else:
        assert (ours.name, ours.arguments) == (name, sent)


async def test_a_command_after_a_patch_does_not_run_on_unpatched_code(bench):
    bench.put("a.txt", "one\n")
    run = await bench.use(call("bash", command=f"{HEREDOC}touch ran"))
    assert "Send it alone" in run.outputs[0]
    assert tree(bench) == {"a.txt": b"one\n"}


async def test_one_question_covers_the_patch_and_undo_takes_it_back(bench):
    bench.put("a.txt", "one\r\ntwo\r\n".encode("utf-16"))
    bench.put("gone.txt", "gone\n")
    bench.put("run.sh", "echo a\n")
    (bench.root / "run.sh").chmod(0o700)
    before = tree(bench)
    move = "*** Update File: run.sh\n*** Move to: bin/run.sh\n-echo a\n+echo b"
    script = calls(patch(EDIT_A, ADD_NEW, "*** Delete File: gone.txt", move)), says("OK.")
    settings = {"approval": "ask", "model": f"{bench.provider}/gpt-5.4"}
    run = await bench.run(*script, answers=["once"], **settings)
    assert "apply_patch" in json.dumps(bench.server.requests[0].body["tools"])
    assert int(bench.server.requests[0].headers["content-length"]) <= 14_000
    assert tree(bench) == {
        "a.txt": "1\r\ntwo\r\n".encode("utf-16"),
        "sub/new.txt": b"new\n",
        "bin/run.sh": b"echo b\n",
    }
    assert (bench.root / "bin/run.sh").stat().st_mode & 0o777 == 0o700
    (finished,) = run.of("tool_finished")
    assert len(finished.changes) == 5
    assert run.of("question_asked")[0].question.diff == finished.diff
    assert "+++ gone.txt\n\\ Deleted." in finished.diff
    async with bench.open(resume=run.of("ready")[0].session) as session:
        session.send(Undo())
        await session.answer("restore")
        await session.until("files_restored")
    assert tree(bench) == before


async def test_a_section_that_fails_any_guard_stops_them_all(bench):
    bench.put("a.txt", "one\n")
    bench.put("b.txt", "unseen\n")
    (bench.root / "link").symlink_to("b.txt")
    before = tree(bench)
    faults = {
        "*** Update File: b.txt\n-other": "In b.txt: Hunk 1 was not found",
        "*** Add File: b.txt\n+x": "lost unseen",
        "*** Delete File: b.txt\n*** Add File: b.txt\n+x": "lost unseen",
        "*** Update File: a.txt\n*** Move to: b.txt": "b.txt exists",
        "*** Update File: b.txt\n*** Move to: closed/b.txt": "edit(closed/**)",
        "*** Delete File: link": "is a link",
        "*** Delete File: c.txt": "does not exist",
        "*** Add File: c.txt\n+[… 120 bytes left out …]": "left text out",
        "*** Add File: b.txt/c\n+x": "Cannot write b.txt/c",
    }
    script = [calls(patch(EDIT_A, ADD_NEW, section)) for section in faults]
    run = await bench.run(*script, says("OK."), deny=["edit(closed/**)"])
    for message, output in zip(faults.values(), run.outputs, strict=True):
        assert message in output
    assert tree(bench) == before


async def test_a_move_onto_a_deleted_file_shows_what_is_lost(bench):
    bench.put("a.txt", "one\n")
    bench.put("b.txt", "lost\n")
    run = await bench.use(
        patch("*** Delete File: b.txt", "*** Update File: a.txt\n*** Move to: b.txt")
    )
    assert tree(bench) == {"b.txt": b"one\n"}
    assert "-lost" in run.of("tool_finished")[0].diff


async def test_plan_mode_refuses_a_patch_in_a_command(bench):
    bench.put("a.txt", "one\n")
    run = await bench.use(call("bash", command=HEREDOC), mode="plan")
    assert "plan mode is read-only" in run.outputs[0]


async def test_hooks_see_an_edit_or_a_write_for_each_file(bench):
    bench.put("a.txt", "one\n")
    bench.put("kept.txt", "")
    hooks = [
        {"on": "before_tool", "tools": ["write"], "run": "! grep -q kept.txt || exit 2"},
        {"on": "after_tool", "tools": ["edit", "write"], "run": "cat >> .hooks"},
    ]
    script = calls(patch(EDIT_A, "*** Delete File: kept.txt")), calls(patch(EDIT_A, ADD_NEW))
    run = await bench.run(*script, says("OK."), hooks=hooks)
    assert run.outcomes == ["refused", "ok"]
    inputs = map(json.loads, (bench.root / ".hooks").read_text().splitlines())
    assert [(one["tool"], one["arguments"]) for one in inputs] == [
        ("edit", {"path": "a.txt", "old": "one", "new": "1"}),
        ("write", {"path": "sub/new.txt", "content": "new\n"}),
    ]


async def test_a_secret_beside_the_change_is_kept_and_not_shown(bench):
    secret = "ghp_" + "a1B2c3" * 6
    bench.put("a.txt", f"token = {secret}\none\n")
    first = await bench.use(call("read", path="a.txt"))
    shown = first.outputs[0].split("\n")[0].partition("\t")[2]
    run = await bench.use(patch(f"*** Update File: a.txt\n {shown}\n-one\n+1"))
    assert (bench.root / "a.txt").read_text() == f"token = {secret}\n1\n"
    assert secret not in shown + run.of("tool_finished")[0].diff
