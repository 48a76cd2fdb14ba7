"""`pilothouse login` and `logout`."""

import io

import pytest

from pilothouse.tui.cli.arguments import parse
from pilothouse.tui.cli.main import main
from support.script import says

KEY = "good-key-7Hq2Lm9Xw4"


def test_a_piped_key_is_used_by_a_run_until_it_is_forgotten(bench):
    bench.server.key = KEY
    bench.environ["OPENAI_BASE_URL"] = bench.server.url
    login = bench.command("login", "openai", piped=f"{KEY}\r\n".encode())
    assert login.returncode == 0
    assert "The key works" in login.stdout
    assert KEY not in login.stdout + login.stderr

    bench.server.will(says("Hello."))
    run = bench.command("run", "--model", "openai/mock", "go")
    assert run.stdout == "Hello.\n"
    assert f"Requests for openai go to {bench.server.url}" in run.stderr

    assert bench.command("logout", "openai").returncode == 0
    assert KEY not in (bench.home / "keys.json").read_text()


def test_a_gateway_gets_its_own_key_and_not_the_one_in_the_vendors_variable(bench):
    bench.server.key = KEY
    bench.environ["OPENAI_API_KEY"] = "vendor-key-3Zr8Tn5Vc1"
    bench.provider = "openai"
    bench.command("login", "openai", "--base-url", bench.server.url, piped=KEY.encode())
    bench.server.will(says("Hello."))
    assert bench.headless("go").stdout == "Hello.\n"


@pytest.mark.parametrize(
    ("argv", "piped", "code", "message"),
    [
        (["openai"], "bad-key-3Zr8Tn5Vc1", 1, "Nothing was stored"),
        (["openai"], "", 2, "No key was given"),
        (["openai"], f"export KEY={KEY}", 2, "Copy the key alone"),
        (["openai", KEY], "", 2, "does not go on the command line"),
        (["opnai"], KEY, 2, "Did you mean openai?"),
        (["bedrock"], KEY, 0, "The key is not tested"),
    ],
)
def test_login_says_what_became_of_a_key(bench, monkeypatch, capsys, argv, piped, code, message):
    bench.server.key = KEY
    for name, value in (bench.environ | {"OPENAI_BASE_URL": bench.server.url}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(bench.root)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
    assert main(["login", *argv]) == code
    printed = "".join(capsys.readouterr())
    assert message in printed
    assert KEY not in printed
    assert (bench.home / "keys.json").exists() == (code == 0)


def test_a_prompt_may_still_begin_with_the_word_login():
    assert parse(["login", "page", "is", "broken"]).command is None
