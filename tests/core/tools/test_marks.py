"""No placeholder or cut mark of ours reaches a file, and text that only looks like one does."""

import json
import re

import pytest

from pilothouse.core import open_session
from pilothouse.core.base.marks import marks_in
from pilothouse.core.base.redaction import Redactor
from pilothouse.core.base.text import clip
from pilothouse.core.messages.types import ToolResult
from pilothouse.core.session.history import HistoryItem
from support import mcp_forks
from support.bench import MCP_SERVER
from support.script import bash, call, calls, check, child, delegate, plan, says, write

# Made up, and put together here so that no scanner takes it for real.
TOKEN = "ghp" + "_" + "aB3" * 12
SETTINGS = f"token = {TOKEN}\ndebug = 0\n"
PLACEHOLDER = Redactor().redact(TOKEN)
LOOKALIKE = "[REDACTED:0123abcd]"
CUT = "[… 1,234 bytes left out; the whole output is in /tmp/x.txt …]"
READ = calls(call("read", path="a"))
DONE = says("OK.")


@pytest.mark.parametrize(
    "route",
    [
        bash(f"cat > a <<'EOF'\ntoken = {PLACEHOLDER}\ndebug = 1\nEOF"),
        bash(f"echo 'token = {PLACEHOLDER}' | tee a"),
        bash(f"sed -i '1s/.*/token = \\{PLACEHOLDER[:-1]}\\]/' a"),
        bash(f"python3 -c \"open('a', 'w').write('{PLACEHOLDER}')\""),
        bash(f"echo '{PLACEHOLDER}' > a", background=True),
        bash("echo 'token = [REDACTED:…]' > a"),
        write("a", "token = [REDACTED]\ndebug = 1\n"),
        write("a", f"token = {LOOKALIKE}\n"),
        write("a", f"token = {PLACEHOLDER}\n{CUT}\n"),
        call("edit", path="a", old="debug = 0", new=CUT),
        plan(check("VC-001", "I-001", f"grep '{PLACEHOLDER}' a")),
        delegate(child("fix", "worker", check=f"echo '{PLACEHOLDER}' > a")),
    ],
)
async def test_a_call_that_could_save_a_mark_is_refused(bench, route):
    path = bench.put("a", SETTINGS)
    run = await bench.run(READ, calls(route), DONE)
    assert run.outcomes == ["ok", "failed"]
    assert re.search("placeholder|stands for a secret|left text out", run.outputs[1])
    assert path.read_text() == SETTINGS
    assert list(bench.root.iterdir()) == [path]


async def test_an_mcp_tool_is_given_no_placeholder(bench):
    bench.put("a", SETTINGS)
    mcp_forks.start()
    server = mcp_forks.forked(MCP_SERVER)
    bench.put(".mcp.json", json.dumps({"mcpServers": {"shop": server}}))
    save = call("mcp__shop__save", path=str(bench.root / PLACEHOLDER))
    run = await bench.run(READ, calls(save), DONE, trust=True, approval="auto")
    assert "only stands for a secret" in run.outputs[1]
    assert not (bench.root / PLACEHOLDER).exists()


async def test_a_function_is_given_no_mark_however_deep_it_lies(bench):
    saved = []

    def save(files: dict[str, list[str]]):
        saved.append(files)

    tries = (calls(call("save", files={"a": [text]})) for text in (CUT, "plain"))
    bench.server.will(*tries, DONE)
    launch = bench.launch()
    async with open_session(bench.root, environ=bench.environ, settings=launch.options) as session:
        session.add_tool(save)
        session.send("go")
        await session.result()
    assert saved == [{"a": ["plain"]}]


async def test_a_sub_agent_may_be_told_a_placeholder_but_cannot_save_it(bench):
    path = bench.put("a", SETTINGS)
    by_shell = calls(bash(f"echo 'token = {PLACEHOLDER}' > a"))
    by_edit = calls(call("edit", path="a", old=f"= {PLACEHOLDER}", new=f"= '{PLACEHOLDER}'"))
    bench.server.child("Quote", by_shell, by_edit, says("Quoted."))
    await bench.use(delegate(child("quote", "worker", prompt=f"Quote {PLACEHOLDER}.")))
    assert path.read_text() == SETTINGS.replace(TOKEN, f"'{TOKEN}'")


async def test_a_command_that_only_reads_may_hold_a_mark(bench):
    bench.put("a", SETTINGS)
    run = await bench.use(bash(f"grep -cF -e '{PLACEHOLDER}' -e '{CUT}' -e debug a"))
    assert run.outputs == ["1"]


@pytest.mark.parametrize("source", ["the message", "a file that was read", "the file itself"])
async def test_what_only_looks_like_a_mark_is_saved(bench, source):
    text = f"{LOOKALIKE} and {CUT}"
    bench.put("a", text if source == "a file that was read" else "x")
    path = bench.put("b", f"{text}\n" if source == "the file itself" else "")
    prompt = f"Add {text}" if source == "the message" else "go"
    before = path.read_text()
    await bench.run(READ, calls(bash(f"echo '{text}' >> b")), DONE, prompt=prompt)
    assert path.read_text() == f"{before}{text}\n"


async def test_a_real_placeholder_that_another_file_quotes_is_still_ours(bench):
    bench.put("a", f"The log showed {PLACEHOLDER}.")
    path = bench.put("b", SETTINGS)
    await bench.run(READ, calls(bash(f"echo '{PLACEHOLDER}' > b")), DONE)
    assert path.read_text() == SETTINGS


async def test_the_person_s_secret_is_not_saved_as_its_placeholder_after_a_resume(bench):
    await bench.use(write("a", PLACEHOLDER), prompt=f"Save {TOKEN}")
    assert (bench.root / "a").read_text() == TOKEN
    run = await bench.use(write("b", PLACEHOLDER), resume=bench.log.parent.name)
    assert run.outcomes[-1] == "failed"
    assert not (bench.root / "b").exists()


async def test_bytes_that_a_command_could_not_show_are_not_saved_as_they_were_shown(bench):
    path = bench.put("a", b"\xef\xbb\xbfcaf\xe9\n")

    def copy_back(request):
        return calls(bash(f"echo '{request.messages[-1].text}' > a"))

    run = await bench.run(calls(bash("cat a")), copy_back, DONE)
    assert "could not be shown" in run.outputs[1]
    assert path.read_bytes().endswith(b"caf\xe9\n")


async def test_each_way_of_cutting_a_result_leaves_a_mark_that_is_listed(bench):
    bench.put("wide", "x" * 3000)
    bench.put("long", "x\n" * 3000)
    bench.put("long.py", "def f():\n    pass\n" * 1500)
    reads = [call("read", path=name) for name in ("wide", "long", "long.py")]
    run = await bench.use(*reads, bash("seq 20000"))
    masked = HistoryItem(7, ToolResult("1", "read", "text", ok=True), 1).masked()
    for text in (*run.outputs, clip("x" * 99, 10), masked.message.text):
        assert [mark.kind for mark in marks_in(text)] == ["cut"]
