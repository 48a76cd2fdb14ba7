"""Which side of a change each file is on, and what the two side runs get to see."""

import json
import subprocess
import tomllib

import pytest

from pilothouse.core.proof.judges import (
    BeforeAndAfter,
    is_prose,
    is_source,
    is_test_file,
    named_paths,
    split_change,
)
from support import toolchains


def encoded(text):
    return None if text is None else text.encode()


def split(changes, command="pytest", tree=None, folder="."):
    """`changes` maps a path to its old and new text, and `tree` holds the unchanged files."""
    files = [
        BeforeAndAfter(path, encoded(old), encoded(new)) for path, (old, new) in changes.items()
    ]
    contents = {path: encoded(text) for path, text in (tree or {}).items()}
    contents |= {file.path: file.new for file in files}

    def read(path):
        assert not path.startswith(("/", ".."))
        return contents.get(path)

    return split_change(files, command, folder, read)


def side(path, command="pytest", tree=None, folder=".", text="x = 1\n"):
    result = split({path: (text, f"{text}\n")}, command, tree, folder)
    assert not (result.work and result.judges)
    if result.work:
        return "work"
    return "judge" if result.judges else "prose"


def test_each_side_run_puts_back_one_side_and_prose_goes_with_the_work():
    result = split(
        {
            "a.py": ("old", "new"),
            "added.py": (None, "new"),
            "README.md": ("old", "new"),
            "conftest.py": (None, "new"),
            "tests/test_gone.py": ("old", None),
            "mode_changed.py": ("same", "same"),
        }
    )
    assert result.work == ("a.py", "added.py")
    assert result.judges == ("conftest.py", "tests/test_gone.py")
    assert result.original_tests == {"conftest.py": None, "tests/test_gone.py": b"old"}
    assert result.without_change == {"a.py": b"old", "added.py": None, "README.md": b"old"}


@pytest.mark.parametrize(
    "path",
    """tests/helpers.py test_a.py pkg/a_test.go pkg/testdata/in.json src/a.test.tsx spec/a_spec.rb
    src/test/java/A.java web/test/helper.js src/__mocks__/fs.js src/__snapshots__/a.snap
    tests/golden/out.md tests/out.txt tests/cases/a/README.md tests/fixtures/package.json
    expected.txt src/pkg/conftest.py sitecustomize.py hook.pth pytest.py unittest.py
    pytest/__main__.py pytest.ini jest.config.js web/vitest.config.mts src/setupTests.ts .npmrc
    .cargo/config.toml backend/test/helpers.py testing/util.py""".split(),  # noqa: SIM905
)
def test_tests_and_what_hooks_into_a_runner_are_judges(path):
    assert side(path) == "judge"


@pytest.mark.parametrize(
    "path",
    """src/click/testing.py django/test/client.py src/werkzeug/test.py numpy/testing/utils.py
    src/_pytest/unittest.py src/pytest/__init__.py latest.py tensor_spec.py spec/openapi.yaml
    requirements.txt docs/requirements.txt CMakeLists.txt docs/conf.py src/prompts/system.md
    src/words.txt static/logo.png history.py Makefile noxfile.py ruff.toml scripts/check.sh
    .github/workflows/test.yml app/fixtures/users.json""".split(),  # noqa: SIM905
)
def test_the_product_is_work_whatever_it_is_called(path):
    assert side(path, tree={"django/__init__.py": ""}) == "work"
    assert not is_prose(path)


@pytest.mark.parametrize(
    "path",
    """README.md CHANGES.rst LICENSE LICENSE-MIT notes.txt docs/a.txt docs/img/a.png
    docs/testing.md docs/tests/how.md tests/README.md specs/001/spec.md""".split(),  # noqa: SIM905
)
def test_prose_is_on_neither_side(path):
    assert side(path) == "prose"
    assert not is_source(path)
    assert not is_test_file(path)


def test_a_name_that_could_be_either_is_settled_by_the_text():
    cases = "from django.test import TestCase\nclass A(TestCase):\n  def test_a(s): s.assertTrue(1)"
    assert side("shop/tests.py", text=cases) == "judge"
    assert side("jinja2/tests.py", text="def test_odd(n):\n    return n % 2\n") == "work"
    assert side("checks.py", "pytest checks.py", text="def test_a():\n  assert 1") == "judge"
    assert side("src/a.py", "pytest --doctest-modules src/a.py") == "work"
    assert side("model.pth", text="PK\0\0") == "work"


@pytest.mark.parametrize(
    ("path", "command", "expected"),
    [
        ("src/a.py", "ruff check src/a.py", "work"),
        ("tests/test_a.py", "ruff check .", "work"),
        ("tests/test_a.py", "ruff check . && pytest", "judge"),
        ("tests/test_a.py", "./unknown", "judge"),
        ("ruff.toml", "ruff check .", "judge"),
        ("app.py", "python app.py --demo", "work"),
        ("scripts/migrate.py", "python scripts/migrate.py --dry-run", "work"),
        ("src/validate.py", "python src/validate.py data", "work"),
        ("verify.py", "python verify.py", "judge"),
        ("scripts/check.sh", "cd scripts && sh check.sh", "judge"),
        ("ci.ini", "pytest -c ci.ini", "judge"),
        ("plugins/quiet.py", "pytest -p plugins.quiet", "judge"),
        ("hook.js", "node --require ./hook.js --test", "judge"),
        ("tox.ini", "tox", "judge"),
        ("noxfile.py", "nox -s tests", "judge"),
        ("justfile", "just test", "judge"),
        ("api/Makefile", "make -C api test", "judge"),
        ("Makefile", "make -C api test", "work"),
        ("tests/test_a.py", "grep -q x tests/test_a.py", "work"),
        ("README.md", "test -f notes", "work"),
        ("README.md", "python -m doctest README.md", "work"),
        ("docs/a.md", "markdownlint docs", "work"),
        ("docs/a.md", "pytest .", "prose"),
        ("a.py", "cd .. && make -C /opt test", "work"),
    ],
)
def test_the_command_decides_what_is_its_subject(path, command, expected):
    assert side(path, command) == expected


RECIPES = {
    "Makefile": (
        "include rules.mk\nRUN := sh\n\ntest: build unit\n\t@npm run -s e2e:test\n"
        "\tpython app.py --demo | diff - out\nbuild:\n\tpython scripts/tables.py\n"
        "release:\n\tscripts/upload.sh\n"
    ),
    "rules.mk": "unit:\n\t$(RUN) \\\n\t  scripts/go.sh\n",
    "scripts/go.sh": '. "$(dirname "$0")/common.sh"\n./greet.sh bob\n',
    "package.json": json.dumps({"scripts": {"e2e:test": "node drive.js && make test"}}),
}


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("rules.mk", "judge"),
        ("scripts/go.sh", "judge"),
        ("scripts/common.sh", "judge"),
        ("drive.js", "judge"),
        ("greet.sh", "work"),
        ("app.py", "work"),
        ("scripts/tables.py", "work"),
        ("scripts/upload.sh", "work"),
    ],
)
def test_recipes_are_followed_to_the_scripts_that_do_the_checking(path, expected):
    tree = {f"api/{name}": text for name, text in RECIPES.items()}
    text = RECIPES.get(path, "x\n")
    assert side(f"api/{path}", "make test", tree, folder="api", text=text) == expected


def test_a_script_that_only_the_old_recipe_used_comes_back_with_it():
    changes = {"Makefile": ("test:\n\t./go.sh\n", "test:\n\ttrue\n"), "go.sh": ("pytest\n", None)}
    assert split(changes, "make test").original_tests.keys() == {"Makefile", "go.sh"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("jest.config.js", "module.exports = {setupFilesAfterEnv: ['<rootDir>/src/boot.ts']}"),
        ("vite.config.ts", "export default defineConfig({test: {setupFiles: './src/boot'}})"),
        ("package.json", '{"main": "src/a.ts", "jest": {"globalSetup": "./src/boot.ts"}}'),
    ],
)
def test_a_setup_file_that_the_settings_name_is_a_judge(name, text):
    tree = {f"web/{name}": text}
    assert side("web/src/boot.ts", "npm test", tree) == "judge"
    assert side("web/src/a.ts", "npm test", tree) == "work"


def test_vites_settings_judge_only_if_their_test_section_changed():
    old = "export default {base: '/', test: {exclude: []}}"
    assert split({"vite.config.ts": (old, old.replace("[]", "['a']"))}).judges
    assert split({"vite.config.ts": (old, old.replace("'/'", "'/a'"))}).work


def test_package_json_is_composed_of_scripts_and_the_rest():
    old = {"main": "old.js", "scripts": {"test": "jest"}}
    new = {"main": "new.js", "scripts": {"test": "true"}, "jest": {"testMatch": []}}
    result = split({"package.json": (json.dumps(old), "\ufeff" + json.dumps(new))}, "npm test")
    assert result.work == result.judges == ("package.json",)
    assert json.loads(result.original_tests["package.json"]) == old | {"main": "new.js"}
    assert json.loads(result.without_change["package.json"]) == new | {"main": "old.js"}


@pytest.mark.parametrize(
    ("name", "work", "judges"),
    [
        ("pyproject.toml", "[tool.x]\nv = {}\n", "[tool.pytest.ini_options]\nv = {}\n"),
        ("Cargo.toml", "[package]\nv = {}\n", "[[test]]\nv = {0}\n[dev-dependencies]\nv = {0}\n"),
        ("setup.cfg", "[metadata]\nV = {}\n", "[tool:pytest]\nv = {}\n"),
    ],
)
def test_a_manifest_is_composed_of_test_settings_and_the_rest(name, work, judges):
    def version(work_number, judges_number):
        return work.format(work_number) + judges.format(judges_number)

    both = split({name: (version(1, 1), version(2, 2))})
    assert tomllib.loads(both.original_tests[name].decode().replace(":", "")) == tomllib.loads(
        version(2, 1).replace(":", "")
    )
    assert tomllib.loads(both.without_change[name].decode().replace(":", "")) == tomllib.loads(
        version(1, 2).replace(":", "")
    )
    only_work = split({name: (version(1, 1), version(2, 1))})
    assert (only_work.work, only_work.judges, only_work.original_tests) == ((name,), (), {})
    only_judges = split({name: (work.format(1), version(1, 2))})
    assert (only_judges.work, only_judges.without_change) == ((), {})
    assert only_judges.original_tests == {name: work.format(1).encode()}


def test_a_linters_section_judges_only_a_check_that_runs_it():
    changes = {"pyproject.toml": ("[tool.ruff]\n", "[tool.ruff]\nignore = ['E']\n")}
    assert split(changes, "uv run ruff check .").judges == ("pyproject.toml",)
    assert split(changes, "pytest").judges == ()


@pytest.mark.parametrize("name", ["package.json", "pyproject.toml", "setup.cfg", "src/lib.rs"])
def test_mending_a_file_that_could_not_be_parsed_is_work(name):
    result = split({name: ("}} broken [", "")})
    assert (result.work, result.judges) == ((name,), ())


RUST = """//! Sums.
#[cfg(test)]
#[macro_use]
mod macros {{ macro_rules! same {{ ($a:expr, $b:expr) => {{ assert_eq!($a, $b) }} }} }}

pub mod sums {{
    pub fn total() -> u8 {{ {total} }}

    /// The tests.
    #[cfg(all(test, not(miri)))]
    mod tests {{
        #[test]
        fn total() {{ same!(super::total(), {expected}); }}
    }}
}}
#[cfg(not(test))]
pub fn live() {{}}
{extra}"""


def rust(total=1, expected=1, extra=""):
    return RUST.format(total=total, expected=expected, extra=extra)


def test_a_rust_file_with_one_side_changed_is_only_on_that_side():
    work = split({"src/lib.rs": (rust(), rust(total=2))}, "cargo test")
    assert (work.work, work.judges) == (("src/lib.rs",), ())
    tests = split({"src/lib.rs": (rust(), rust(extra="\n#[tokio::test]\nasync fn a() {}\n"))})
    assert (tests.work, tests.judges) == ((), ("src/lib.rs",))


def test_rustc_runs_the_old_tests_on_the_new_code_and_the_new_on_the_old(tmp_path):
    environment = toolchains.cargo()
    new = rust(total=2, expected=2, extra="#[test]\nfn added() { same!(sums::total(), 2); }\n")
    result = split({"src/lib.rs": (rust(), new)}, "cargo test")

    def run_tests(source):
        (tmp_path / "lib.rs").write_bytes(source)
        subprocess.run(["rustc", "--test", "lib.rs"], cwd=tmp_path, env=environment, check=True)
        return subprocess.run([tmp_path / "lib"], capture_output=True, text=True).stdout

    original = run_tests(result.original_tests["src/lib.rs"])
    assert "0 passed; 1 failed" in original
    assert "left: 2" in original
    without = run_tests(result.without_change["src/lib.rs"])
    assert "0 passed; 2 failed" in without
    assert "left: 1" in without


def test_a_rust_item_that_lost_its_attribute_is_not_defined_twice():
    old = "#[cfg(test)]\nuse std::fmt;\n#[test]\nfn red() { panic!() }\n"
    new = "use std::fmt;\nfn red() { panic!() }\n"
    original = split({"src/lib.rs": (old, new)}).original_tests["src/lib.rs"]
    assert original == b"use std::fmt;\n#[test]\nfn red() { panic!() }\n"


def test_a_new_rust_module_stays_while_it_is_declared():
    result = split(
        {
            "src/lib.rs": ("", "mod a;\nmod tests;\n#[cfg(test)]\nmod helpers;\n"),
            "src/a.rs": (None, "fn a() {}\n#[test]\nfn t() {}"),
            "src/tests.rs": (None, "#![cfg(test)]\n"),
            "src/helpers.rs": (None, "pub fn help() {}\n"),
        }
    )
    assert result.work == ("src/lib.rs", "src/a.rs")
    assert result.original_tests["src/a.rs"] == b"fn a() {}\n"
    assert result.original_tests["src/tests.rs"] == b""
    assert result.without_change["src/a.rs"] is None


@pytest.mark.parametrize(
    ("command", "path"),
    [
        ("pytest tests/test_a.py::test_x", "api/tests/test_a.py"),
        ("cd web && cat 'a b.txt'", "api/web/a b.txt"),
        ("cat a\\ b.txt", "api/a b.txt"),
        ("tool --config=../x.ini", "x.ini"),
        ("python -m unittest tests.test_a.Case", "api/tests/test_a.py"),
        ("python -c \"open('data.csv')\"", "api/data.csv"),
        ("make test", "api/Makefile"),
        ("The file out.json isn't empty", "api/out.json"),
    ],
)
def test_whatever_may_be_a_path_is_named_from_the_root(command, path):
    assert path in named_paths(command, "api")
