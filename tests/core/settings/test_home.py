"""A session's folders follow the session's variables, not those of the process that opens it."""

import os
import sys
from pathlib import Path

import platformdirs
import pytest
from platformdirs.macos import MacOS
from platformdirs.unix import Unix

from pilothouse.core import open_session
from pilothouse.core.settings.home import Home
from support.script import says

ENVIRONMENTS = [
    {"HOME": "/other"},
    {"HOME": "/other/"},
    {"HOME": "/other", "XDG_CONFIG_HOME": "/config"},
    {"HOME": "/other", "XDG_DATA_HOME": "/data"},
    {"HOME": "/other", "XDG_CONFIG_HOME": "", "XDG_DATA_HOME": "relative"},
    {"XDG_CONFIG_HOME": "/config", "XDG_DATA_HOME": "/data"},
]


def set_variables(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def home_by(platform_dirs):
    folders = platform_dirs("pilothouse")
    return Home(folders.user_config_path, folders.user_data_path)


@pytest.mark.parametrize("variables", [*ENVIRONMENTS, {"HOME": ""}, {"HOME": "relative"}])
def test_an_ordinary_process_gets_the_folders_of_platformdirs(monkeypatch, variables):
    set_variables(monkeypatch, variables)
    assert Home.find(dict(os.environ)) == home_by(platformdirs.PlatformDirs)


@pytest.mark.parametrize("variables", ENVIRONMENTS)
@pytest.mark.parametrize(("platform", "platform_dirs"), [("linux", Unix), ("darwin", MacOS)])
def test_a_session_gets_the_folders_of_a_process_with_its_variables(
    monkeypatch, variables, platform, platform_dirs
):
    monkeypatch.setattr(sys, "platform", platform)
    found = Home.find(variables)
    set_variables(monkeypatch, variables)
    assert found == home_by(platform_dirs)


def test_another_home_is_not_overruled_by_the_process_s_xdg_variables(monkeypatch):
    set_variables(monkeypatch, {"XDG_CONFIG_HOME": "/config", "XDG_DATA_HOME": "/data"})
    home = Home.find({"HOME": "/other"})
    assert home.config.is_relative_to("/other")
    assert home.data.is_relative_to("/other")


def test_variables_that_name_no_home_leave_the_folders_where_the_process_has_them(monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", "/data")
    assert Home.find({"PATH": "/bin"}) == Home.find(os.environ)


@pytest.mark.parametrize(
    ("chosen", "folder"),
    [("~", "/other"), ("~/work", "/other/work"), ("~//work", "/other/work"), ("/a/~", "/a/~")],
)
def test_a_tilde_in_pilothouse_home_is_the_session_s_home(chosen, folder):
    home = Home.find({"HOME": "/other", "PILOTHOUSE_HOME": chosen})
    assert home == Home(Path(folder), Path(folder))


async def test_a_session_opened_with_another_home_reads_and_stores_only_there(bench, tmp_path):
    other = tmp_path / "other"
    environ = {"PATH": os.environ["PATH"], "HOME": str(other)}
    settings = Home.find(environ).settings
    assert settings.is_relative_to(other)
    settings.parent.mkdir(parents=True)
    settings.write_text(f'model = "compat/mock"\nbase_url = "{bench.server.url}"')
    bench.server.will(says("Hi."))

    async with open_session(bench.root, environ=environ) as session:
        session.send("Hello.")
        result = await session.result()

    assert result.text == "Hi."
    assert len(list(other.rglob("log.jsonl"))) == 1
    # The process's own home is `tmp_path`.
    assert set(tmp_path.iterdir()) == {bench.root, other}


@pytest.mark.parametrize("command", ["sessions", "doctor"])
def test_an_unknown_user_in_pilothouse_home_is_a_clear_error(bench, command):
    bench.environ["PILOTHOUSE_HOME"] = "~nosuchuser/x"
    done = bench.command(command)
    assert done.returncode == 2
    assert done.stderr == (
        "pilothouse: PILOTHOUSE_HOME starts with ~nosuchuser, but there is no such user. "
        "Set it to a full path.\n"
    )
