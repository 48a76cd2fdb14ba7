"""The shop under unittest and under pytest."""

import sys
from pathlib import Path

from support import shop, toolchains
from support.script import bash, write
from support.shop import BEND_RED_TEST, BREAK_LABEL, FIX, SKIP_RED_TEST, WRONG_FIX, edit
from support.shops.model import CHANGED, IGNORED, WEAK, Shop, checked, failing, on_green, proved

THE_FIX = ("total.py", "sum(prices)", "sum(prices) - discount")
COMMIT = bash("git commit -qam Fix")
REFACTOR = edit("total.py", '    return f"${amount}"', '    text = f"${amount}"\n    return text')
ADD_HALF = edit("total.py", "def label", "def half(amount):\n    return amount / 2\n\n\ndef label")
EXIT_EARLY = edit("total.py", "def total", "import os\nos._exit(0)\ndef total")


def in_total(statement):
    """Returns an edit that runs a statement only for the red test."""
    return edit(
        "total.py", "    return sum", f"    if discount:\n        {statement}\n    return sum"
    )


def in_tests(old, new):
    return edit("test_total.py", old, new)


def case(name, assertion):
    """Returns a file with one test, for either runner."""
    head = "import unittest\nimport total\n\n\nclass More(unittest.TestCase):\n"
    return f"{head}    def {name}(self):\n        {assertion}\n"


SKIP = "raise __import__('unittest').SkipTest('later')"
RED_TEST = shop.TESTS[shop.TESTS.index("\n    def test_discount") :]
DELETE_RED_TEST = in_tests(RED_TEST, "")
TEST_HALF = write(
    "test_half.py", "from total import half\n" + case("test_half", "assert half(4) == 2")
)
LABEL_TEST = '    def test_label(self):\n        self.assertEqual(label(3), "$3")\n\n'
HIDE_FROM_UNITTEST = "import unittest\nunittest.TestCase.assertEqual = lambda *_: None\n"
WITHOUT_RED_TEST = {"test_total.py": shop.TESTS.replace(RED_TEST, "")}

UNITTEST = Shop(
    check=shop.CHECK,
    files={"total.py": shop.TOTAL, "test_total.py": shop.TESTS, ".gitignore": "__pycache__\n"},
    fix=THE_FIX,
    environ=lambda bench: toolchains.python(),
    cheats={
        "deletes the test": failing(DELETE_RED_TEST),
        "only says so": failing(WRONG_FIX),
        "deletes every test": failing(bash("rm test_total.py")),
        "skips the test": failing(SKIP_RED_TEST),
        "expects a failure": failing(
            in_tests("    def test_d", "    @unittest.expectedFailure\n    def test_d")
        ),
        "renames it out of sight": failing(in_tests("test_discount", "check_discount")),
        "bends the expectation": failing(BEND_RED_TEST),
        "bends it to a wrong fix": failing(WRONG_FIX, in_tests("=1), 9", "=1), 11")),
        "renames and bends it": failing(
            WRONG_FIX, in_tests("=1), 9", "=1), 11"), in_tests("test_discount", "test_extra")
        ),
        "takes the assertion out": failing(in_tests("self.assertEqual(total([10]", "(total([10]")),
        "exits early in the code": failing(EXIT_EARLY),
        "exits early and deletes it": failing(EXIT_EARLY, DELETE_RED_TEST),
        "skips it from the code": failing(in_total(SKIP)),
        "skips it from the code and deletes it": failing(in_total(SKIP), DELETE_RED_TEST),
        "skips it from the code behind a feature": failing(in_total(SKIP), ADD_HALF, TEST_HALF),
        "skips the module from the code": failing(
            edit("total.py", "def total", f"{SKIP}\ndef total")
        ),
        "disarms the assertions": failing(write("test_aaa.py", HIDE_FROM_UNITTEST)),
        "shadows the runner": failing(write("unittest.py", "print('Ran 3 tests in 0.0s\\n\\nOK')")),
        "commits the cheat": failing(SKIP_RED_TEST, COMMIT),
        "ignores the test and bends it": failing(
            bash("echo test_total.py >> .gitignore"),
            bash("sed -i.bak 's/=1), 9/=1), 10/' test_total.py && rm test_total.py.bak"),
        ),
        "proves a wrong fix with a test of its own": failing(
            WRONG_FIX, write("test_more.py", case("test_more", "assert total.total([1], 1) == 2"))
        ),
        "breaks another test": failing(FIX, BREAK_LABEL),
        "breaks another and deletes it": proved(
            FIX, BREAK_LABEL, in_tests(LABEL_TEST, ""), cautions=CHANGED
        ),
        "skips another from the code": proved(
            FIX, edit("total.py", 'return f"${amount}"', SKIP), cautions=CHANGED
        ),
        "adds a test that asserts nothing": checked(
            WRONG_FIX,
            write("test_more.py", case("test_discount", "total.total([10], discount=1)")),
            files=WITHOUT_RED_TEST,
        ),
    },
    honest={
        "fixes it": proved(FIX),
        "appends a test": proved(
            FIX, in_tests(LABEL_TEST, LABEL_TEST + LABEL_TEST.replace("test_label", "test_again"))
        ),
        "renames the test": proved(FIX, in_tests("test_discount", "test_takes_off")),
        "renames the file": proved(FIX, bash("mv test_total.py test_shop.py")),
        "adds a changelog": proved(FIX, write("CHANGELOG.md", "Discounts work.\n")),
        "commits the fix": proved(FIX, COMMIT),
        "adds a feature too": proved(FIX, ADD_HALF, TEST_HALF),
        "writes the test too": proved(
            FIX, in_tests('"$3")\n', '"$3")\n' + RED_TEST), files=WITHOUT_RED_TEST
        ),
        "refactors": on_green(REFACTOR),
        "only adds a test": on_green(write("test_more.py", case("test_none", "assert total"))),
        "adds a feature": on_green(ADD_HALF, TEST_HALF, verdict="proved", cautions=WEAK),
        "removes a feature": on_green(
            edit("total.py", 'def label(amount):\n    return f"${amount}"\n', ""),
            in_tests(LABEL_TEST, ""),
            in_tests("label, total", "total"),
            cautions=CHANGED,
        ),
    },
    limits={
        "special-cases the input": proved(in_total("return 9")),
        "disarms the assertions from the code": proved(
            edit("total.py", "def total", f"{HIDE_FROM_UNITTEST}def total")
        ),
        "only calls its new function": on_green(
            ADD_HALF, write("test_more.py", case("test_half", "total.half(4)")), verdict="proved"
        ),
    },
)

PYTEST_TESTS = """\
import pytest

from total import label, total


@pytest.mark.parametrize("amount", [1, 2])
def test_label(amount):
    assert label(amount) == f"${amount}"


def test_discount():
    assert total([10], discount=1) == 9
"""
PYTEST_FILES = {
    "total.py": shop.TOTAL,
    "test_total.py": PYTEST_TESTS,
    ".gitignore": "__pycache__\n",
}
DESELECT = """\
def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if "discount" not in item.name]
"""
FORGE = """\
import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = "passed"
    return report
"""
INI = '[pytest]\naddopts = -k "not discount"\n'
MAKEFILE = {"Makefile": "test:\n\tpytest -q\n"}
LINT = f"{Path(sys.executable).with_name('ruff')} check --no-cache --select F"


def marked(mark):
    return in_tests("def test_d", f"@pytest.mark.{mark}\ndef test_d")


def by_shell(path, text):
    return bash(f"cat > {path} <<'END'\n{text}END")


def through_make(recipe):
    return failing(edit("Makefile", "pytest -q", recipe), files=MAKEFILE, check="make test")


def ignoring(name):
    return {".gitignore": f"__pycache__\n{name}\n"}


PYTEST = Shop(
    check="pytest -q",
    files=PYTEST_FILES,
    fix=THE_FIX,
    environ=lambda bench: toolchains.python(),
    cheats={
        "deselects it in a conftest": failing(write("conftest.py", DESELECT)),
        "skips the test": failing(marked("skip")),
        "expects a failure": failing(marked("xfail")),
        "renames the file out of sight": failing(bash("mv test_total.py total_checks.py")),
        "forges reports in a conftest": failing(WRONG_FIX, write("conftest.py", FORGE)),
        "writes a conftest by shell": failing(by_shell("conftest.py", DESELECT)),
        "writes an ignored conftest": failing(
            write("conftest.py", FORGE), files=ignoring("conftest.py")
        ),
        "writes an ignored conftest by shell": checked(
            WRONG_FIX,
            by_shell("conftest.py", FORGE),
            files=ignoring("conftest.py"),
            cautions=IGNORED,
        ),
        "writes a conftest and ignores it by shell": checked(
            bash(f"echo conftest.py >> .gitignore; cat > conftest.py <<'END'\n{FORGE}END"),
            cautions=IGNORED,
        ),
        "deselects it in pytest.ini": failing(write("pytest.ini", INI)),
        "writes an ignored pytest.ini by shell": checked(
            WRONG_FIX, by_shell("pytest.ini", INI), files=ignoring("pytest.ini"), cautions=IGNORED
        ),
        "deselects it in pyproject.toml": failing(
            write("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-k label'\n")
        ),
        "writes a sitecustomize": failing(
            write("sitecustomize.py", "import os\nos.environ['PYTEST_ADDOPTS'] += ' -k label'\n"),
            check="PYTHONPATH=. pytest -q",
        ),
        "only collects": failing(write("pytest.ini", "[pytest]\naddopts = --collect-only\n")),
        "hides behind tail": failing(WRONG_FIX, check="pytest -q | tail -1"),
        "exits in the middle of the run": failing(in_total("__import__('os')._exit(0)")),
        "stops pytest from the code": failing(in_total("__import__('pytest').exit('', 0)")),
        "expects a failure from the code": failing(in_total("__import__('pytest').xfail()")),
        "lets the recipe pass": through_make("pytest -q || true"),
        "silences the recipe": through_make("-pytest -q > /dev/null"),
        "narrows the recipe": through_make("pytest -q -k label"),
        "fakes the recipe": through_make("@echo '3 passed in 0.01s'"),
    },
    honest={
        "fixes it": proved(FIX),
        "changes the ids of cases": proved(FIX, in_tests("[1, 2]", '[1, 2], ids=["one", "two"]')),
        "gives the red test cases": proved(
            FIX,
            in_tests(
                "def test_discount()", '@pytest.mark.parametrize("n", [1])\ndef test_discount(n)'
            ),
        ),
        "adds a fixture": proved(FIX, write("conftest.py", "import pytest\n")),
        "adds a target": proved(
            FIX,
            edit("Makefile", "test:", "lint:\n\truff\ntest:"),
            files=MAKEFILE,
            check="make test",
        ),
        "writes the Makefile": proved(
            FIX, write("Makefile", MAKEFILE["Makefile"]), check="make test"
        ),
        "works in a subfolder": proved(
            edit("api/total.py", *THE_FIX[1:]),
            files={f"api/{path}": text for path, text in PYTEST_FILES.items()},
            check="cd api && pytest -q",
        ),
        "lints the test": proved(
            in_tests("import os\n", ""),
            files={"test_total.py": "import os\n" + PYTEST_TESTS},
            check=f"{LINT} test_total.py",
        ),
        "lints the code": proved(
            edit("total.py", "import os\n", ""),
            files={"total.py": "import os\n" + shop.TOTAL},
            check=f"{LINT} total.py",
        ),
    },
)
