"""Results from the real pytest and unittest."""

import pytest

from pilothouse.core.proof.runners.reading import read_junit
from support import toolchains
from support.runs import Project

SHOP = """
    import pytest

    @pytest.fixture
    def till():
        raise OSError("no till")

    @pytest.fixture
    def drawer():
        yield
        raise OSError("stuck")

    def test_adds():
        print("chatter of a passing test")

    @pytest.mark.parametrize("label", ["a - b", "c] d"])
    def test_label(label):
        assert label == "a - b", "a message that is far too long for the width of the summary"

    @pytest.mark.skip
    def test_later(): ...

    @pytest.mark.xfail
    def test_known():
        assert False

    def test_setup(till): ...

    def test_teardown(drawer): ...
"""
SHOP_OUTCOMES = {
    "test_shop.py::test_adds": "passed",
    "test_shop.py::test_label[a - b]": "passed",
    "test_shop.py::test_label[c] d]": "failed",
    "test_shop.py::test_later": "skipped",
    "test_shop.py::test_known": "skipped",
    "test_shop.py::test_setup": "failed",
    "test_shop.py::test_teardown": "failed",
    "test_optional.py": "skipped",
}


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.environ |= toolchains.python()
    return project


@pytest.fixture
def shop(project):
    project.put("test_shop.py", SHOP)
    project.put("test_broken.py", "import missing_module")
    project.put("test_optional.py", "import pytest; pytest.importorskip('missing_module')")
    return project


@pytest.mark.parametrize(
    "command",
    ["sh check.sh", "pytest -q --color=yes -p no:cacheprovider", "pytest -vv -p xdist -n 1"],
)
def test_pytest_names_every_test_however_it_is_run(shop, command):
    shop.put("check.sh", "python -m pytest --tb=short")
    run = shop.run(command)
    assert run.results.outcomes == SHOP_OUTCOMES
    assert run.counts == (2, 3, 3)
    assert run.results.load_errors == ("test_broken.py",)
    reasons = run.results.reasons
    assert reasons["test_broken.py"] == "ModuleNotFoundError: No module named 'missing_module'"
    assert reasons["test_shop.py::test_setup"] == "OSError: no till"
    assert reasons["test_shop.py::test_label[c] d]"].endswith("the width of the summary")
    assert "test_adds" not in run.shown
    assert "chatter" not in run.shown
    assert "no till" in run.shown


@pytest.mark.parametrize("options", ["", "-qq"])
def test_pytest_as_given_has_the_counts_and_the_failures(shop, options):
    run = shop.run_as_given(f"pytest {options} test_shop.py -k 'not teardown'")
    assert run.counts == (2, 2, 2)
    assert run.results.failures == ["test_shop.py::test_label[c] d]", "test_shop.py::test_setup"]
    assert not run.results.names_every_test
    assert not run.results.names_every_pass
    assert run.shown == run.output.decode()


def test_a_failure_is_seen_through_tail(shop):
    run = shop.run("pytest -x test_shop.py 2>&1 | tail -3")
    assert run.exit_code == 0
    assert run.counts == (2, 1, 0)
    assert run.results.failures == ["test_shop.py::test_label[c] d]"]


def test_the_users_own_pytest_options_still_hold(shop):
    shop.environ["PYTEST_ADDOPTS"] = "-k adds"
    shop.put("pytest.ini", "[pytest]\naddopts = -qq -rN --strict-config test_shop.py")
    run = shop.run("pytest")
    assert run.exit_code == 0
    assert run.results.outcomes == {"test_shop.py::test_adds": "passed"}


def test_pytest_still_passes_without_its_terminal(shop):
    assert shop.run("pytest -p no:terminal test_shop.py -k adds").exit_code == 0


@pytest.mark.parametrize("command", ["pytest -q", "python -m unittest"])
def test_a_run_of_no_tests_has_results_with_no_pass(project, command):
    assert project.run(command).counts == (0, 0, 0)


def test_a_conftest_that_cannot_be_imported_is_a_load_error(project):
    project.put("tests/conftest.py", "import missing_module")
    results = project.run("pytest tests").results
    assert results.load_errors == ("tests/conftest.py",)
    assert "missing_module" in results.reasons["tests/conftest.py"]


def test_a_pytest_that_a_test_runs_is_not_taken_for_results(project):
    project.put("inner.py", "def test_a(): ...\ndef test_b(): ...\ndef test_c(): assert False")
    inner = project.run("pytest inner.py; pytest -q inner.py").output.decode()
    project.put("inner.txt", "--- FAIL: TestOfGo (0.00s)\n" + inner)
    project.put(
        "test_outer.py",
        """
        def test_fine(): ...

        def test_runs_pytest():
            print(open("inner.txt").read())
            assert False
        """,
    )
    for run in (project.run("pytest"), project.run("pytest -q"), project.run_as_given("pytest -q")):
        assert run.results.failures == ["test_outer.py::test_runs_pytest"]
        assert run.counts == (1, 1, 0)


def test_a_pytest_in_a_message_or_uncaptured_is_not_taken_for_results(project):
    project.environ["CI"] = "true"  # The short summary then gives whole messages.
    project.put("inner.py", "def test_a(): ...\ndef test_b(): assert False")
    project.put("inner.txt", project.run("pytest inner.py").output.decode())
    project.put(
        "test_outer.py",
        """
        def test_prints(): print(open("inner.txt").read())
        def test_quotes(): raise OSError(open("inner.txt").read())
        """,
    )
    for run in (project.run("pytest -s"), project.run_as_given("pytest -q")):
        assert run.results.failures == ["test_outer.py::test_quotes"]
        assert run.counts == (1, 1, 0)


def test_a_later_pass_does_not_erase_a_failure(project):
    project.put(
        "test_flaky.py",
        """
        import os

        def test_steady(): ...

        def test_flaky():
            print("captured")
            assert os.path.exists("warm")
        """,
    )
    project.put("unit.py", "import unittest\nclass T(unittest.TestCase):\n def test_u(self): ...")
    run = project.run("pytest -q; touch warm; pytest -q; python -m unittest unit")
    assert run.results.outcomes == {
        "test_flaky.py::test_steady": "passed",
        "test_flaky.py::test_flaky": "failed",
        "unit::T::test_u": "passed",
    }
    assert run.counts == (2, 1, 0)


@pytest.mark.parametrize(
    ("command", "prefix"),
    [("pytest -q", "test_exit.py::T"), ("python -m unittest", "test_exit::T")],
)
def test_a_run_that_dies_keeps_what_was_seen(project, command, prefix):
    project.put(
        "test_exit.py",
        """
        import os, unittest

        class T(unittest.TestCase):
            def test_a(self): ...
            def test_b(self): os._exit(0)
        """,
    )
    run = project.run(command)
    assert run.exit_code == 0
    assert run.results.outcomes == {f"{prefix}::test_a": "passed", f"{prefix}::test_b": "failed"}


def test_unittest_is_read_with_and_without_names(project):
    project.put("test_broken.py", "import missing_module")
    project.put(
        "test_shop.py",
        """
        import unittest

        class Closed(unittest.TestCase):
            @classmethod
            def setUpClass(cls): raise OSError("no till")
            def test_never(self): ...

        class Shop(unittest.TestCase):
            def test_adds(self):
                "Has a docstring."
            def test_prints_error(self): print("ERROR")
            def test_prints_ok(self):
                print("ok")
                self.assertEqual(1, 2)
            def test_parts(self):
                for part in (1, 2, 3):
                    with self.subTest(part): self.assertEqual(part, 1)
            @unittest.skip("later")
            def test_later(self): ...
            @unittest.expectedFailure
            def test_known(self): self.fail()
        """,
    )
    named = project.run("python -m unittest discover -q")
    assert named.results.outcomes == {
        "test_shop::Shop::test_adds": "passed",
        "test_shop::Shop::test_prints_error": "passed",
        "test_shop::Shop::test_prints_ok": "failed",
        "test_shop::Shop::test_parts": "failed",
        "test_shop::Shop::test_later": "skipped",
        "test_shop::Shop::test_known": "skipped",
    }
    assert "test_adds" not in named.shown
    for run in (named, project.run_as_given("python -m unittest")):
        assert run.counts == (2, 2, 2)
        assert set(run.results.load_errors) == {"test_broken", "test_shop::Closed"}
        assert run.results.reasons == {
            "test_broken": "ModuleNotFoundError: No module named 'missing_module'",
            "test_shop::Closed": "OSError: no till",
            "test_shop::Shop::test_prints_ok": "AssertionError: 1 != 2",
            "test_shop::Shop::test_parts": "AssertionError: 2 != 1",
        }


def test_pytests_junit_report_is_read(shop):
    shop.run("pytest --junitxml=report.xml")
    results = read_junit((shop.root / "report.xml").read_bytes())
    assert (results.passed, results.failed, results.skipped) == (2, 3, 3)
    assert results.outcomes["test_shop::test_label[a - b]"] == "passed"
    assert results.load_errors == ("test_broken",)
    assert "missing_module" in results.reasons["test_broken"]
    assert "no till" in results.reasons["test_shop::test_setup"]
