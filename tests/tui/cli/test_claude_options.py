import json
import re
import shlex
import subprocess

import pytest

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.spelling import is_meant_as_command
from pilothouse.core.protocol.entries import Result
from pilothouse.core.protocol.replies import Usage
from pilothouse.tui.cli.arguments import options_from, parse
from pilothouse.tui.cli.claude_options import warnings
from pilothouse.tui.cli.claude_words import reject_missing_flags
from pilothouse.tui.cli.main import main
from pilothouse.tui.cli.result_object import ResultObject
from pilothouse.tui.commands.slash import COMMANDS
from support.script import Fails, bash, call, calls, says, write


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    here = tmp_path / "here"
    (here / "lib").mkdir(parents=True)
    (here / "apps").mkdir()
    (here / "servers.json").write_text('{"mcpServers": {"a": {"command": "a"}}}')
    monkeypatch.chdir(here)
    return here.resolve()


def options(line, **environ):
    return options_from(parse(shlex.split(line)), environ)


@pytest.mark.parametrize(
    ("line", "prompt"),
    [
        ("-p 'fix it'", "fix it"),
        ("'fix it' --max-turns 3 --print", "fix it"),
        ("--verbose -cp fix it", "fix it"),
        ("run -p fix", "fix"),
        ("-p review", "review"),
        ("-p", ""),
        ("-p --permission-prompts none go", "go"),
        ("-p --input-format text go", "go"),
        ("-p --allowedTools Read 'Bash(git log:*)' mcp__db 'Fix README'", "Fix README"),
        ("-p --allowedTools Read,Edit Read the file", None),
        ("-p --allowedTools Read fix the bug", "fix the bug"),
        ("-p --add-dir lib apps 'fix it'", "fix it"),
        ("-p --add-dir lib apps is broken", None),
        ("-p --mcp-config servers.json servers.json go", "go"),
        ("-p --allowedTools Read -- --tools -p", "--tools -p"),
        ("-p '- one item'", "- one item"),
    ],
)
def test_the_flag_and_the_prompt_may_be_anywhere(line, prompt):
    if prompt is None:
        with pytest.raises(UserError, match="Put the prompt first"):
            parse(shlex.split(line))
        return
    args = parse(shlex.split(line))
    assert (args.command, " ".join(args.prompt)) == ("run", prompt)


def test_a_flag_after_two_dashes_is_part_of_the_prompt():
    args = parse(["--", "-p"])
    assert (args.command, args.prompt) == (None, ["-p"])


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", {}),
        ("--max-turns 3 --max-budget-usd 1.5", {"max_steps": "3", "max_cost": "1.5"}),
        ("--dangerously-skip-permissions", {"approval": "auto"}),
        ("--permission-mode auto", {"approval": "edits"}),
        (
            "--permission-mode plan",
            {"mode": "plan", "approval": "ask", "outside_reads": False, "ask": ["web_search"]},
        ),
        (
            "--permission-mode manual --allowedTools WebSearch",
            {"approval": "ask", "outside_reads": False, "allow": ["web_search"]},
        ),
        ("--allowedTools ''", {"approval": "ask"}),
        (
            "--allowed-tools 'Edit, Bash(npm test)' --permission-mode acceptEdits --allow git",
            {"approval": "edits", "allow": ["git", "edit", "bash(npm test)"]},
        ),
        ("--disallowedTools 'Bash(echo a,b) WebFetch'", {"deny": ["bash(echo a,b)", "web_fetch"]}),
        ("--fallback-model claude-opus-4-6", {"fallback_model": ["anthropic/claude-opus-4-6"]}),
        ("--model ollama/opus", {"model": "ollama/opus"}),
        (
            """--mcp-config servers.json '{"mcpServers": {"b": {"command": "b"}}}'""",
            {"mcp": {"a": {"command": "a"}, "b": {"command": "b"}}},
        ),
    ],
)
def test_an_option_becomes_our_setting_in_a_run_and_in_the_workbench(line, expected):
    assert options(f"-p {line}") == options(line) == expected


def test_folders_are_found_from_where_the_command_is_given(folder):
    assert options("--add-dir lib ./apps") == {"paths": [str(folder / "lib"), str(folder / "apps")]}


def test_a_rule_s_path_starts_at_the_working_folder(folder, monkeypatch):
    subprocess.run(["git", "init", "-q", folder], check=True)
    monkeypatch.chdir("lib")
    given = options("--allowedTools 'Edit(src/**)' Grep TodoWrite --disallowedTools 'Edit(a/b)'")
    assert given["allow"] == ["edit(./lib/src/**)"]
    assert "edit(./lib/a/b)" in given["deny"]


@pytest.mark.parametrize(("tier", "oldest"), [("sonnet", "5-6"), ("opus", "5-6"), ("haiku", "5-5")])
def test_an_alias_is_the_newest_of_its_tier(tier, oldest):
    chosen = options(f"--model {tier}:high")["model"]
    version = re.fullmatch(rf"anthropic/claude-{tier}-([\d-]+):high", chosen)[1]
    assert [*map(int, version.split("-"))] >= [*map(int, oldest.split("-"))]


def test_a_deny_rule_on_a_tool_that_we_lack_is_named():
    (warning,) = warnings(parse(["-p", "--disallowedTools", "Bsah(rm *),Edit,TodoWrite"]))
    assert warning.endswith(": Bsah(rm *), TodoWrite.")


@pytest.mark.parametrize("mode", ["default", "plan"])
async def test_a_mode_allows_nothing_that_claude_code_refuses(bench, folder, mode):
    bench.configure('approval = "auto"')
    bench.put("inside.txt")
    outside = folder / "servers.json"
    allowed = call("read", path="inside.txt"), bash("cat inside.txt 2>/dev/null")
    refused = (
        write("a"),
        bash("touch b"),
        bash("python3 -c 1"),
        call("read", path=str(outside)),
        call("grep", pattern="a", path=str(folder)),
        bash(f"cat {outside}"),
    )
    given = options(f"-p --permission-mode {mode}")
    steps = [calls(one) for one in (*allowed, *refused)]
    session = await bench.run(*steps, says("Done."), attended=False, **given)
    assert session.outcomes == ["ok"] * len(allowed) + ["refused"] * len(refused)


def test_an_alias_follows_claude_code_s_variables():
    pinned = options("--model opus", ANTHROPIC_DEFAULT_OPUS_MODEL="claude-opus-4-6")
    assert pinned == {"model": "anthropic/claude-opus-4-6"}
    with pytest.raises(UserError, match="bedrock/MODEL"):
        options("--model opus", CLAUDE_CODE_USE_BEDROCK="1")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("-p --output-format stream-json --verbose", "use --json"),
        ("-p --system-prompt 'Be brief.'", "Use --append-system-prompt"),
        ("""-p '--settings={"a": 1}'""", "config.toml"),
        ("hi --output-format json", "Add -p"),
        ("-p --add-dir nowhere", "not a folder"),
        ("-p --mcp-config nowhere.json", "cannot read"),
        ("-p --mcp-config '{\"a\": 1}'", "--mcp-config"),
        ("-p --approval ask --dangerously-skip-permissions", "only one"),
        ("-p --disallowedTools 'Bash(rm *'", "Bash.rm"),
    ],
)
def test_what_we_cannot_do_is_one_line_with_our_way(line, words):
    with pytest.raises(UserError, match=words) as raised:
        options(line)
    assert "\n" not in str(raised.value)


def test_no_flag_that_we_have_is_said_to_be_missing(capsys):
    for command in ([], ["run"]):
        with pytest.raises(SystemExit):
            parse([*command, "--help"])
        lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("  -")]
        reject_missing_flags(" ".join(lines).replace(",", " ").split())


def test_a_script_for_claude_code_needs_only_the_name_changed(bench, folder):
    elsewhere = folder / "lib" / "notes.txt"
    bench.server.will(calls(write(str(elsewhere)), bash("touch b")), says("Done."))
    line = f"--allowedTools Read Write --add-dir {elsewhere.parent} -p --output-format json"
    extra = ("--append-system-prompt", "Be brief.")
    done = bench.command(*bench.model_options, *line.split(), *extra, piped=b"/health is down")
    printed = json.loads(done.stdout)
    assert (done.returncode, printed["subtype"], printed["is_error"]) == (0, "success", False)
    assert (printed["type"], printed["result"], printed["num_turns"]) == ("result", "Done.", 2)
    assert printed["session_id"] == bench.log.parent.name
    (denial,) = printed["permission_denials"]
    assert denial["tool_input"] == {"command": "touch b"}
    assert elsewhere.exists() and "▶" not in done.stderr
    request = bench.server.requests[0]
    assert "Be brief." in request.system and request.messages[0].text == "/health is down"


PRICED = {"compat/mock": {"input_price": 1000, "output_price": 1}}


@pytest.mark.parametrize(
    ("reply", "limits", "subtype", "text"),
    [
        (calls(write("a")), {"max_steps": 1, "max_cost": 500}, "error_max_turns", "ran out"),
        (None, {"max_steps": 9, "max_cost": 0.01}, "error_max_budget_usd", "ran out"),
        (Fails(401), {}, "error_during_execution", "valid key"),
    ],
)
async def test_the_subtype_tells_what_stopped_the_run(bench, capsys, reply, limits, subtype, text):
    session = await bench.run(*filter(None, [reply]), models=PRICED, attended=False, **limits)
    result_object = ResultObject()
    for event in session.events:
        result_object.note(event)
    result_object.print()
    printed = json.loads(capsys.readouterr().out)
    assert (printed["subtype"], printed["is_error"]) == (subtype, True)
    assert text in printed["result"]
    assert printed["total_cost_usd"] == printed["cost_usd"]


def test_usage_has_claude_code_s_names_beside_ours(capsys):
    usage = Usage(input_tokens=100, output_tokens=5, cache_read_tokens=70, cache_write_tokens=20)
    result_object = ResultObject()
    result_object.note(Result(status="done", session="a", text="", usage=usage, cost_usd=0))
    result_object.print()
    theirs = {"cache_read_input_tokens": 70, "cache_creation_input_tokens": 20}
    assert json.loads(capsys.readouterr().out)["usage"] == usage.model_dump() | theirs


def test_a_run_that_cannot_start_prints_the_object_too(capsys):
    assert main(["-p", "hi", "--output-format=json", "--no-such-flag"]) == 2
    printed = json.loads(capsys.readouterr().out)
    assert (printed["is_error"], printed["session_id"]) == (True, None)
    assert "--no-such-flag" in printed["result"]


@pytest.mark.parametrize("name", ["health", "users", "api", "docs", "metrics", "tmp", "v1/me"])
def test_a_route_starts_a_message(name):
    assert not is_meant_as_command(name, "returns 500", COMMANDS)


@pytest.mark.parametrize("text", ["comit it", "modle a", "undoo a", "hekp a", "git:up a", "zzz"])
def test_a_slip_is_caught(text):
    name, _, arguments = text.partition(" ")
    assert is_meant_as_command(name, arguments, COMMANDS)


@pytest.mark.parametrize("flags", [[], ["--detach"]])
def test_a_command_of_the_workbench_is_not_sent_to_the_model(bench, flags):
    done = bench.headless("/compact now", *flags)
    assert (done.returncode, bench.server.requests) == (2, [])
    assert "outside the workbench" in done.stderr


def test_behind_a_gateway_the_object_is_all_that_is_printed(bench):
    bench.environ |= {"ANTHROPIC_BASE_URL": bench.server.url, "ANTHROPIC_API_KEY": "made-up"}
    bench.server.will(says("Done."))
    done = bench.command("-p", "go", "--model", "sonnet", "--output-format", "json")
    assert (json.loads(done.stdout)["result"], done.stderr) == ("Done.", "")
