"""Finding a project's check from its files."""

import json
import os
import subprocess
import sys

import pytest

from pilothouse.core.proof.commands import is_plain_test_run
from pilothouse.core.proof.discovery import FoundCheck, find_checks

CASE = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): import shop\n"
FUNCTION = "def test_a():\n    import shop\n"
PYTEST = {"pyproject.toml": "[tool.pytest.ini_options]\n"}


def scripts(**named):
    commands = {name.replace("_", ":"): command for name, command in named.items()}
    return {"package.json": json.dumps({"scripts": commands})}


def make(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def commands(root, files, cwd="."):
    make(root, files)
    return [check.command for check in find_checks(root, root / cwd)]


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (scripts(test="jest"), "npm test"),
        (scripts(test="jest") | {"yarn.lock": ""}, "yarn test"),
        (scripts(test="jest") | {"bun.lock": ""}, "bun run test"),
        ({"package.json": '{"packageManager": "pnpm@9", "scripts": {"test": "x"}}'}, "pnpm test"),
        (scripts(test="npm run w", w="jest --watch", test_ci="jest"), "npm run test:ci"),
        (scripts(test="vitest"), "CI=true npm test"),
        (scripts(test="vitest run"), "npm test"),
        ({"Makefile": ".PHONY: test\nlint test: build ## Both\n\tx\n"}, "make test"),
        ({"Makefile": "test := 1\ncheck:\n\t./a\n"}, "make check"),
        ({"justfile": "test *args:\n    cargo test {{args}}\n"}, "just test"),
        (PYTEST, "python3 -m pytest"),
        (PYTEST | {".venv/bin/pytest": "", "uv.lock": ""}, ".venv/bin/python -m pytest"),
        (PYTEST | {"uv.lock": ""}, "uv run --frozen --offline python -m pytest"),
        (PYTEST | {"poetry.lock": ""}, "poetry run python -m pytest"),
        ({"CLAUDE.md": "Run `pytest -x`.", "poetry.lock": ""}, "poetry run python -m pytest -x"),
        ({"setup.cfg": "[tool:pytest]\n"}, "python3 -m pytest"),
        ({"manage.py": "import django"}, "python3 manage.py test"),
        ({"Cargo.toml": "[package]\n"}, "cargo test"),
        ({"Cargo.toml": "[package]\n[workspace]\nmembers = ['a']\n"}, "cargo test --workspace"),
        ({"go.mod": "module a\n"}, "go test ./..."),
    ],
)
def test_each_kind_of_project_gives_its_command(tmp_path, files, command):
    assert commands(tmp_path, files) == [command]
    assert is_plain_test_run(command)


@pytest.mark.parametrize(
    "files",
    [
        {},
        scripts(test='echo "Error: no test specified" && exit 1'),
        scripts(test="jest --watchAll"),
        scripts(test="jest || true"),
        scripts(test="jest -u"),
        {"Makefile": ".PHONY: test\nall:\n\tcc a.c\n"},
        {"Makefile": "test:\n\t@echo none yet\n"},
        {"AGENTS.md": "Run `cd && pytest`."},
        {"pyproject.toml": "[project]\n", "tests/a.js": "", "node_modules/x/test_a.py": FUNCTION},
    ],
)
def test_nothing_is_offered_that_would_test_nothing_or_never_end(tmp_path, files):
    assert commands(tmp_path, files) == []


@pytest.mark.parametrize(
    ("files", "runner"),
    [
        ({"tests/test_a.py": CASE}, "unittest"),
        ({"tests/test_a.py": CASE, "tests/__init__.py": ""}, "unittest"),
        ({"test_a.py": CASE}, "unittest"),
        ({"tests/unit/test_a.py": CASE}, "pytest"),
        ({"tests/test_a.py": FUNCTION}, "pytest"),
    ],
)
def test_the_command_for_plain_python_tests_really_runs_them(tmp_path, files, runner):
    [command] = commands(tmp_path, files | {"shop.py": ""})
    python, *arguments = command.split()
    environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    ran = subprocess.run(
        [sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (python, arguments[1], ran.returncode) == ("python3", runner, 0)
    assert "Ran 1 test" in ran.stderr or "1 passed" in ran.stdout


def test_what_is_written_for_agents_comes_first_and_examples_are_left_out(tmp_path):
    page = """Never run `make test-all`. See `tests/test_a.py`, or `npm run test:gone`.

```sh
scripts/lint
scripts/test tests/core   # some
pytest <file>
pytest tests/test_a.py::test_b
pytest -k name
$ scripts/test            # all of them
```

Do not use `tox`, use `pytest -q`.
"""
    make(tmp_path, PYTEST | {"AGENTS.md": page, "scripts/test": "", ".venv/bin/pytest": ""})
    (tmp_path / "CLAUDE.md").symlink_to("AGENTS.md")
    assert find_checks(tmp_path, tmp_path) == [
        FoundCheck("scripts/test", "AGENTS.md"),
        FoundCheck(".venv/bin/pytest -q", "AGENTS.md"),
        FoundCheck("scripts/test tests/core", "AGENTS.md"),
        FoundCheck(".venv/bin/python -m pytest", "pyproject.toml"),
    ]


def test_the_nearest_project_comes_first_and_every_command_runs_in_the_working_folder(tmp_path):
    web = {"apps/web/package.json": scripts(test="jest")["package.json"]}
    make(tmp_path, web | {"pnpm-lock.yaml": "", "Makefile": "test:\n\tx\n"})
    assert find_checks(tmp_path, tmp_path / "apps/web") == [
        FoundCheck("pnpm test", "apps/web/package.json"),
        FoundCheck("cd ../.. && make test", "Makefile"),
    ]
    assert find_checks(tmp_path / "apps", tmp_path / "apps") == []


FILES = PYTEST | {
    "AGENTS.md": "```sh\nnox\n```\n",
    "package.json": '{\n"scripts": {"test": "jest"}\n}\n',
    "Makefile": "test:\n\tx\n",
    "Cargo.toml": "[package]\n",
    "go.mod": "module a\n",
}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_give_the_same_commands(tmp_path, encoding):
    saved = {name: text.replace("\n", "\r\n").encode(encoding) for name, text in FILES.items()}
    found = commands(tmp_path / "windows", saved)
    assert found == commands(tmp_path / "plain", FILES)
    assert len(found) == len(FILES)


@pytest.mark.parametrize(
    "content",
    [b"\0\xff", b"{", b"[]", b'{"scripts": [1]}', b'{"scripts": {"test": 1}}', b"[" * 2_000_000],
    ids=lambda content: repr(content[:24]),
)
def test_a_broken_file_gives_no_command(tmp_path, content):
    assert commands(tmp_path, dict.fromkeys(FILES, content)) == []


def test_a_pipe_a_folder_or_a_looping_link_in_a_files_place_is_passed_over(tmp_path):
    os.mkfifo(tmp_path / "package.json")
    (tmp_path / "Makefile").mkdir()
    (tmp_path / "AGENTS.md").symlink_to("AGENTS.md")
    assert commands(tmp_path, {"go.mod": "module a\n"}) == ["go test ./..."]
