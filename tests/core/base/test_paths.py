"""Expanding and shortening the names of paths."""

import os
import pwd
from pathlib import Path

import pytest

from pilothouse.core.base.paths import expand_home, expand_tilde, short_name, with_tilde

HOME = Path("/home/ada")
USER = pwd.getpwuid(os.getuid())


@pytest.mark.parametrize(
    ("name", "expanded"),
    [
        ("~/notes", "/home/ada/notes"),
        ("~/", "/home/ada/"),
        ("~/shop/", "/home/ada/shop/"),
        ("~//etc", "/home/ada/etc"),
        ("docs/~/notes", "docs/~/notes"),
        ("~no-such-user/notes", "~no-such-user/notes"),
    ],
)
def test_only_a_leading_tilde_and_slash_stand_for_the_home(name, expanded):
    assert expand_home(name, HOME) == expanded
    assert expand_tilde(name, HOME) == Path(expanded)


@pytest.mark.parametrize(
    ("name", "expanded"), [("~", HOME), (f"~{USER.pw_name}/notes", Path(USER.pw_dir, "notes"))]
)
def test_a_bare_tilde_and_a_users_name_are_expanded_only_on_request(name, expanded):
    assert expand_tilde(name, HOME) == expanded
    assert expand_home(name, HOME) == name


@pytest.mark.parametrize(
    ("path", "short", "from_home"),
    [
        ("/home/ada/shop/a.py", "a.py", "~/shop/a.py"),
        ("/home/ada/notes", "~/notes", "~/notes"),
        ("/home/ada", "/home/ada", "~"),
        ("/home/adam", "/home/adam", "/home/adam"),
    ],
)
def test_a_path_is_named_from_the_root_or_the_home(path, short, from_home):
    assert short_name(Path(path), HOME / "shop", HOME) == short
    assert with_tilde(Path(path), HOME) == from_home
