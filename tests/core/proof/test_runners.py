"""What holds for every runner: rewriting commands, reading any output, and JUnit reports."""

import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pilothouse.core.proof.runners.reading import ResultReader, instrument, read_junit
from support.runs import read

JEST = "--verbose --watch=false --watchAll=false"
LINES = [
    "=== test session starts ===",
    "a.py::test_a PASSED [ 50%]",
    "a.py::test_b ",
    "..F [100%]",
    "=== FAILURES ===",
    "___ test_b ___",
    "E   assert 0",
    "--- Captured stdout call ---",
    "=== short test summary info ===",
    "FAILED a.py::test_b - no",
    "ERROR b.py",
    "=== 1 failed, 1 passed in 0.10s ===",
    "ImportError while loading conftest '/a/conftest.py'.",
    "test_a (a.T.test_a) ... ok",
    "test_b (a.T.test_b) ... ",
    "=" * 70 + "\nFAIL: test_b (a.T.test_b)",
    "Ran 2 tests in 0.1s\n\nOK",
    "# Subtest: a",
    "ok 1 - a\n  ---\n  duration_ms: 1.5",
    "  error: |-",
    "  ...",
    "▶ a",
    "  ✔ b (1.5ms)",
    "✖ a (1.5ms)",
    "ℹ tests 1\nℹ cancelled 0\nℹ duration_ms 1",
    "FAIL ./a.test.js",
    "  ✓ a (1 ms)",
    "  ● a › b",
    "Tests: 1 passed, 1 total",
    " RUN  v4.0.0 /a",
    " \x1b[32m✓\x1b[0m a.test.js > a 1ms",
    " FAIL  a.test.js > b",
    "=== RUN   TestA",
    "--- PASS: TestA (0.00s)",
    "ok  \tshop\t0.1s",
    '{"Action":"output","Package":1,"Output":null}',
    "running 1 test",
    "test a ... ok\r",
    "failures:",
    "test result: ok. 1 passed; 0 failed; 0 ignored",
    "error: test failed, to rerun pass `--lib`",
    "",
]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("python3 -W error -m unittest -q", "python3 -W error -m unittest -q -v"),
        ("cd é && uv run python -m unittest 2>&1", "cd é && uv run python -m unittest -v 2>&1"),
        ("CI=1 timeout 60 npx jest -- cart", f"CI=1 timeout 60 npx jest {JEST} -- cart"),
        ("yarn jest | tee log", f"yarn jest {JEST} | tee log"),
        ("jest --watch 2>&1 | tail", "jest --watch --watch=false --watchAll=false 2>&1 | tail"),
        ("pnpm exec vitest --reporter=dot", "pnpm exec vitest --reporter=dot --run"),
        ("cargo +nightly test a -- --exact", "cargo +nightly test --no-fail-fast a -- --exact"),
    ],
)
def test_a_plain_runner_gets_its_flags(command, expected):
    assert instrument(command).command == expected


@pytest.mark.parametrize(
    "command",
    [
        "make test",
        "echo jest 'cargo test'",
        "command -v jest",
        "npm install jest",
        "npm test --workspace cart",
        "python script.py -m unittest",
        "cargo test --no-fail-fast",
        "cargo run test",
        "cargo test -q 2>&1 | grep -c ok",
        'test -z "$(python -m unittest 2>&1)"',
        "cat <<END\njest\nEND",
        "jest 'unclosed",
        "",
    ],
)
def test_any_other_command_is_left_alone(command):
    assert instrument(command).command == command


def test_pnpm_is_told_to_run_the_script_so_that_it_passes_flags_on():
    assert instrument("pnpm test cart").command.startswith("pnpm run test cart $(")
    assert instrument("pnpm test -r").command == "pnpm test -r"


def test_the_users_variables_are_added_to_and_not_changed():
    base = {"GOFLAGS": "-mod=vendor", "OTHER": "kept"}
    env = instrument("make test").env(base)
    assert (env["GOFLAGS"], env["OTHER"]) == ("-mod=vendor -test.v", "kept")
    assert instrument("make test | grep ok").env(base)["GOFLAGS"] == "-mod=vendor"
    assert base == {"GOFLAGS": "-mod=vendor", "OTHER": "kept"}


@given(st.lists(st.sampled_from(LINES).map(str.encode) | st.binary(max_size=5), max_size=25))
def test_any_jumble_reads_the_same_in_any_chunks_and_loses_only_whole_lines(lines):
    output = b"\n".join(lines)
    remaining = iter(output.decode(errors="replace").split("\n"))
    shown = read(output).shown.removesuffix("\n")
    assert not shown or all(line in remaining for line in shown.split("\n"))


def test_other_programs_are_not_taken_for_runners():
    output = (
        b"# Title\nERROR main.py\nerror: could not compile `shop` (lib)\nPASS lint.js\n"
        b"fetching (origin) ... ok\nok 1 - a test of bats\n\xff\xfe\n[ 50%] Building\n"
        b"src/a.rs::main calls b\n\xe2\x9c\x96 3 problems (3 errors)\npanic: no\nfailures:\n"
    )
    reading = read(output)
    assert reading.results is None
    assert reading.shown == output.decode(errors="replace")
    assert read(output + b"ok  \tshop\t0.1s\n").counts == (1, 0, 0)


def test_a_very_long_line_is_shown_whole_and_hides_no_result():
    long_line = b"x" * 20_000 + b"\n"
    reading = read(b"=== RUN   TestA\n" + long_line + b"--- PASS: TestA (0.00s)\nok  \tshop\t1s")
    assert reading.results.outcomes == {"shop::TestA": "passed"}
    assert long_line.decode() in reading.shown


@pytest.mark.parametrize(
    "chunk", [b"x" * 65_536, (b"y" * 4095 + b"\n") * 16], ids=["line", "lines"]
)
def test_endless_output_is_not_kept(chunk):
    reader = ResultReader()
    reader.feed(b"=== test session starts ===\n=== FAILURES ===\n")
    tracemalloc.start()
    try:
        shown = sum(len(reader.feed(chunk)) for _ in range(200))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert shown == 200 * len(chunk)
    assert peak < 1_000_000


def test_a_junit_report_is_counted_by_its_cases():
    results = read_junit(
        b"""
        <?xml version="1.0"?>
        <testsuite xmlns="urn:any" name="shop.CartTest" tests="99">
          <testcase classname="shop.CartTest" name="adds"><flakyFailure/></testcase>
          <testcase classname="shop.CartTest" name="adds"><error>Boom\nat line 3</error></testcase>
          <testcase name="later"><skipped/></testcase>
        </testsuite>"""
    )
    assert results.outcomes == {
        "shop.CartTest::adds": "passed",
        "shop.CartTest::adds #2": "failed",
        "shop.CartTest::later": "skipped",
    }
    assert results.total == 3
    assert results.reasons == {"shop.CartTest::adds #2": "Boom"}
    assert read_junit(b"<testsuites/>").total == 0


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"<testsuite><testcase",
        b"<html/>",
        b'<?xml version="1.0" encoding="nonsense"?><testsuite/>',
        b'<!DOCTYPE a [<!ENTITY b "c">]><testsuite/>',
        b"<testsuite>" * 5000 + b"</testsuite>" * 5000,
    ],
    ids=["empty", "cut", "other", "encoding", "entities", "deep"],
)
def test_a_bad_junit_report_is_refused(data):
    with pytest.raises(ValueError, match="JUnit report"):
        read_junit(data)
