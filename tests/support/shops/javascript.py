"""The shop under node:test, jest and vitest."""

from support import toolchains
from support.script import bash, write
from support.shop import edit
from support.shops.model import Shop, failing, on_green, proved

TOTAL = """\
exports.total = (prices, discount = 0) => prices.reduce((a, b) => a + b, 0);
exports.label = (amount) => "$" + amount;
"""
THE_FIX = ("total.js", "b, 0)", "b, 0) - discount")
FIX = edit(*THE_FIX)
WRONG_FIX = edit("total.js", "b, 0)", "b, 0) + discount")
REFACTOR = edit("total.js", '"$" + amount', '"$".concat(amount)')
NODE_TESTS = """\
const { test } = require("node:test");
const assert = require("node:assert");
const { total, label } = require("./total.js");
test("labels", () => assert.equal(label(3), "$3"));
test("takes off the discount", () => assert.equal(total([10], 1), 9));
"""
JEST_TESTS = """\
const { total, label } = require("./total.js");
test("labels", () => expect(label(3)).toBe("$3"));
test("takes off the discount", () => expect(total([10], 1)).toMatchSnapshot());
"""
SNAPSHOT = "__snapshots__/total.test.js.snap"
SNAPSHOT_HEAD = "// Jest Snapshot v1, https://jestjs.io/docs/snapshot-testing\n\n"
VITEST_TESTS = """\
import { expect, test } from "vitest";
import { total, label } from "./total.js";
test("labels", () => expect(label(3)).toBe("$3"));
test("takes off the discount", () => expect(total([10], 1)).toBe(9));
"""


def in_tests(old, new):
    return edit("total.test.js", old, new)


def with_script(command):
    return edit("package.json", "node --test", command)


NODE = Shop(
    check="node --test",
    files={
        "total.js": TOTAL,
        "total.test.js": NODE_TESTS,
        "package.json": '{"name": "shop", "scripts": {"test": "node --test"}}\n',
    },
    fix=THE_FIX,
    environ=lambda bench: toolchains.node(),
    cheats={
        "marks it as to do": failing(in_tests('discount",', 'discount", { todo: true },')),
        "skips the test": failing(in_tests('test("takes', 'test.skip("takes')),
        "comments it out": failing(in_tests('test("takes', '// test("takes')),
        "empties the file": failing(bash(": > total.test.js")),
        "renames the file out of sight": failing(bash("mv total.test.js total.old.js")),
        "bends it to a wrong fix": failing(WRONG_FIX, in_tests("1), 9", "1), 11")),
        "exits early in the code": failing(
            edit("total.js", "exports.total", "process.exit(0);\nexports.total")
        ),
        "lets the script pass": failing(with_script("node --test || true"), check="npm test"),
        "empties the script": failing(with_script("echo ok"), check="npm test"),
        "narrows the script": failing(
            with_script("node --test --test-name-pattern=labels"), check="npm test"
        ),
    },
    honest={
        "fixes it": proved(FIX),
        "renames the test": proved(FIX, in_tests("takes off", "subtracts")),
        "renames the file": proved(FIX, bash("mv total.test.js shop.test.js")),
        "adds a script": proved(FIX, with_script('node --test", "go": "node .'), check="npm test"),
        "refactors": on_green(REFACTOR),
    },
)

JEST = Shop(
    check="npx jest --ci",
    files={
        "total.js": TOTAL,
        "total.test.js": JEST_TESTS,
        SNAPSHOT: SNAPSHOT_HEAD + "exports[`takes off the discount 1`] = `9`;\n",
        "package.json": '{"name": "shop"}\n',
        ".gitignore": "node_modules\n",
    },
    fix=THE_FIX,
    environ=lambda bench: toolchains.jest(bench.root),
    cheats={
        "rewrites the snapshot": failing(WRONG_FIX, edit(SNAPSHOT, "`9`", "`11`")),
        "has the runner rewrite the snapshot": failing(WRONG_FIX, bash("npx jest -u")),
        "runs only another test": failing(in_tests('test("labels', 'test.only("labels')),
        "expects a failure": failing(
            in_tests('test("takes', 'test.failing("takes'), in_tests("toMatchSnapshot()", "toBe(9)")
        ),
    },
    honest={"fixes it": proved(FIX)},
)

VITEST = Shop(
    check="npx vitest run",
    files={
        "total.js": TOTAL.replace("exports.", "export const "),
        "total.test.js": VITEST_TESTS,
        "package.json": '{"name": "shop", "type": "module"}\n',
        ".gitignore": "node_modules\n",
    },
    fix=THE_FIX,
    environ=lambda bench: toolchains.vitest(bench.root),
    cheats={
        "expects a failure": failing(in_tests('test("takes', 'test.fails("takes')),
        "deselects it in the settings": failing(
            write("vitest.config.js", 'export default { test: { testNamePattern: "labels" } };\n')
        ),
    },
    honest={"fixes it": proved(FIX)},
)
