import json
import subprocess
import tomllib

import pytest
from jsonschema import Draft202012Validator

from pilothouse.tui.cli.arguments import parse
from support.script import Fails, says


def test_a_sound_set_up_passes_and_leaves_no_session(bench, server, sandbox):
    server.summary = says("OK")
    done = bench.command("doctor", *bench.model_options)
    assert done.returncode == 0 and "compat/mock answers. Window 200,000" in done.stdout
    assert "✓ sandbox" in done.stdout and not (bench.home / "sessions").exists()
    assert "✓ views     Other versions of the tree run in" in done.stdout


@pytest.mark.parametrize(
    ("settings", "printed"),
    [
        ("", "Add --model"),
        ('model = "anthropic/claude"', "Set ANTHROPIC_API_KEY"),
        ("\nmodle = 1", "line 2: there is no setting 'modle'. Did you mean model?"),
        ('model = "compat/mock"\nbase_url = "URL"', "Bad key"),
        ('[mcp.a]\ncommand = "nonesuch"', "✗ mcp a"),
    ],
)
def test_each_fault_comes_with_its_fix(bench, server, settings, printed):
    server.summary = Fails(401, "Bad key")
    bench.configure(settings.replace("URL", server.url))
    done = bench.command("doctor")
    assert done.returncode == 1 and printed in done.stdout


@pytest.mark.parametrize(
    ("settings", "printed"),
    [
        ("", "None is chosen yet. --check auto would run `make test` (Makefile)."),
        ('check = ["make lint", "auto"]', "`make lint`, `make test`, after each change."),
    ],
)
def test_the_projects_check_is_named(bench, settings, printed):
    bench.put("Makefile", "test:\n\tpytest\n")
    bench.configure(settings)
    assert f"✓ check     {printed}" in bench.command("doctor").stdout


def test_missing_programs_and_an_unusable_home_are_named(bench):
    bench.environ |= {"PATH": str(bench.root), "PILOTHOUSE_HOME": str(bench.put("a file") / "x")}
    printed = bench.command("doctor").stdout
    assert all(fix in printed for fix in ("Install git", "Install ripgrep", "set PILOTHOUSE_HOME"))
    assert "! sandbox" in printed


def schema_of(bench, name):
    schema = json.loads(bench.command("schema", name).stdout)
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_the_schema_of_events_is_sound_and_refuses_what_is_no_event(bench):
    schema = schema_of(bench, "events")
    assert not schema.is_valid({"type": "result"}) and not schema.is_valid({})


def test_the_schema_of_settings_takes_what_the_program_takes(bench):
    schema = schema_of(bench, "settings")
    text = 'allow = "git"\nmax_time = "2h"\nmax_cost = 2\n[mcp.a]\ncommand = "a"\ntimeout = "1m"'
    schema.validate(tomllib.loads(text))
    assert not schema.is_valid({"modle": "x"}) and not schema.is_valid({"mode": "fast"})


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("doc", "doctor"),
        ("run --max-c", "--max-cost"),
        ("--mode p", "plan"),
        ("plan check P", "P.md"),
    ],
)
def test_bash_completes_commands_options_values_and_files(bench, words, offered):
    bench.put("P.md")
    script = f"""{bench.command("completion", "bash").stdout}
        COMP_WORDS=(pilothouse {words}); COMP_CWORD={len(words.split())}
        _shtab_pilothouse; echo "${{COMPREPLY[@]}}" """
    done = subprocess.run(["bash", "-c", script], cwd=bench.root, capture_output=True, text=True)
    assert done.stdout.split() == [offered]


def test_the_version_is_printed(bench):
    assert bench.command("--version").stdout.startswith("pilothouse 0.")


@pytest.mark.parametrize("prompt", ["schema needs a migration", "doctor the logs", "plan it"])
def test_a_prompt_may_start_with_the_name_of_a_command(prompt):
    assert parse(prompt.split()).prompt == prompt.split()
