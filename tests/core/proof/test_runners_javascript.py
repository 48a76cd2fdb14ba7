"""Results from the real node:test, jest and vitest."""

import json

import pytest

from pilothouse.core.proof.runners.reading import read_junit
from support import toolchains
from support.runs import Project

NODE_SHOP = """
    const { test, describe, it } = require("node:test");
    test("adds #1", () => console.log("ok 9 - printed\\n✔ printed (1ms)"));
    test("twice", () => {});
    test("twice", () => {});
    test("later", { skip: "not yet" }, () => {});
    test("known", { todo: true }, () => { throw Error("expected"); });
    describe("cart", () => {
      it("opens", () => {});
      describe("total", () => { it("rounds", () => { throw Error("off by one"); }); });
    });
    describe("closed", () => { throw Error("no till"); });
"""
SHOP = """
    test("adds", () => console.log(" ✓ shop.test.js > printed 1ms\\n  ✓ printed (1 ms)"));
    test.skip("later", () => {});
    test.todo("some day");
    describe("cart", () => {
      test("opens", () => {});
      describe("total", () => { test("rounds", () => { throw Error("off by one"); }); });
    });
"""
SHOP_OUTCOMES = {
    "shop.test.js::adds": "passed",
    "shop.test.js::later": "skipped",
    "shop.test.js::some day": "skipped",
    "shop.test.js::cart::opens": "passed",
    "shop.test.js::cart::total::rounds": "failed",
}


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.environ |= toolchains.node()
    return project


@pytest.fixture
def node_shop(project):
    project.put("test/shop.test.js", NODE_SHOP)
    project.put("test/empty.test.js", "")
    project.put("test/broken.test.js", "require('./missing');")
    return project


@pytest.fixture(params=["jest", "vitest"])
def runner(request, project):
    """The command that runs the project's tests, with the runner installed."""
    project.environ |= getattr(toolchains, request.param)(project.root)
    project.put("package.json", "{}")
    project.put("shop.test.js", SHOP)
    project.put("broken.test.js", "require('./missing');")
    return {"jest": "jest -i", "vitest": "vitest --globals"}[request.param]


@pytest.mark.parametrize("reporter", ["tap", "spec"])
def test_node_is_read_in_both_of_its_formats(node_shop, reporter):
    run = node_shop.run(f"node --test --watch --test-reporter={reporter}")
    assert run.results.outcomes == {
        "adds #1": "passed",
        "twice": "passed",
        "twice #2": "passed",
        "later": "skipped",
        "known": "skipped",
        "cart::opens": "passed",
        "cart::total::rounds": "failed",
    }
    assert run.counts == (4, 1, 2)
    assert set(run.results.load_errors) == {"test/broken.test.js", "closed"}
    assert "off by one" in run.results.reasons["cart::total::rounds"]
    assert "Cannot find module './missing'" in run.results.reasons["test/broken.test.js"]
    assert "opens" not in run.shown
    assert "off by one" in run.shown


@pytest.mark.parametrize("reporter", ["tap", "spec"])
def test_an_empty_file_or_suite_is_no_pass_for_node(project, reporter):
    project.put("test/empty.test.js", "")
    project.put("test/hollow.test.js", "require('node:test').describe('cart', () => {});")
    run = project.run(f"node --test --test-reporter={reporter}")
    assert run.exit_code == 0
    assert run.counts == (0, 0, 0)
    assert run.results.outcomes == {}


def test_nodes_junit_report_is_read(node_shop):
    results = read_junit(node_shop.run("node --test --test-reporter=junit").output)
    assert (results.passed, results.skipped) == (4, 2)
    assert "cart::total::rounds" in results.failures
    assert [name.removeprefix("test/") for name in results.load_errors] == ["broken.test.js"]


def test_npm_test_names_every_test_and_does_not_watch(project, runner):
    project.put("package.json", json.dumps({"scripts": {"test": f"true && {runner} --watch"}}))
    project.environ |= {"AI_AGENT": "another", "FORCE_COLOR": "1"}
    run = project.run("npm test")
    assert run.exit_code == 1
    assert run.results.outcomes == SHOP_OUTCOMES
    assert run.counts == (2, 1, 2)
    assert run.results.load_errors == ("broken.test.js",)
    assert "off by one" in run.results.reasons["shop.test.js::cart::total::rounds"]
    assert "./missing" in run.results.reasons["broken.test.js"]


def test_a_run_as_given_has_the_counts_and_the_failures(project, runner):
    run = project.run_as_given(f"node_modules/.bin/{runner}")
    assert run.counts == (2, 1, 2)
    assert run.results.failures == ["shop.test.js::cart::total::rounds"]
    assert run.results.load_errors == ("broken.test.js",)


def test_finding_no_tests_gives_results_with_no_pass(project, runner):
    run = project.run(f"node_modules/.bin/{runner} --watch --passWithNoTests nothing")
    assert run.exit_code == 0
    assert run.counts == (0, 0, 0)


@pytest.mark.parametrize(
    ("script", "command", "arguments"),
    [
        ("vitest --run", "npm test", "--run --reporter=verbose"),
        ("vitest --reporter=dot", "npm run -s test -- cart", "--reporter=dot cart --run"),
        ("vitest && echo done", "npm test", "done"),
        ("vitest | cat", "npm test", ""),
        ("echo vitest", "npm test", "vitest"),
    ],
)
def test_a_script_gets_only_flags_that_it_can_take(project, script, command, arguments):
    project.put("package.json", json.dumps({"scripts": {"test": script}}))
    project.put("node_modules/.bin/vitest", '#!/bin/sh\necho "$@"')
    (project.root / "node_modules/.bin/vitest").chmod(0o755)
    assert project.run(command).shown.splitlines()[-1] == arguments


def test_a_reporter_in_vitests_settings_is_not_replaced(project):
    project.put("vitest.config.js", "export default { test: { reporters: ['junit'] } };")
    assert project.run('vitest() { echo "$@"; }; vitest run').shown == "run --run\n"
