"""What is told of a check from its command. Where bash can settle a claim, bash is asked."""

import shutil
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pilothouse.core.proof.commands import (
    cannot_fail,
    could_not_run,
    is_plain_test_run,
    only_reads_text,
    rerunnable_tests,
    runs_tests,
    with_pipefail,
)
from support.bench import lacks


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def bash(command, folder):
    return subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env={"PATH": "/usr/bin:/bin", "HOME": str(folder)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


PLAIN = lines("""
    pytest
    pytest   -q  tests/a.py::test_x[1-2] -k 'a and not b' 2>&1
    python3.12 -u -X dev -m pytest -x
    python -mpytest
    python -m unittest discover -s tests
    python -m coverage run -m pytest
    uv run pytest
    uv -q run --with-requirements dev.txt --frozen python -m pytest
    poetry run pytest
    pdm run test
    hatch run pytest
    hatch test
    .venv/bin/pytest
    env -u HOME A=1 timeout 60 pytest
    PYTHONPATH=src pytest
    cd api && pytest
    cd api; source .venv/bin/activate; export A=1; pytest
    source .venv/bin/activate 2>/dev/null; pytest
    pytest a && pytest b  # both
    (cd web && npm test)
    sh -c 'cd api && pytest'
    npx vitest run
    npx --yes jest --watchAll=false
    node node_modules/jest/bin/jest.js
    npm test
    npm --prefix web run test:unit
    pnpm -r test
    pnpm --filter web exec vitest
    yarn jest
    yarn workspace web test
    bun test
    node --import tsx --test
    node test.js
    deno test -A
    mocha -u tdd
    make -j 4 check
    make -C api test
    just test
    tox -e py311
    nox -s tests
    go test $(go list ./...)
    cargo +nightly test
    cargo nextest run
    ./mvnw -q test
    ./gradlew :app:test
    mkdir -p build && cd build && cmake .. && make && ctest
    gcc -o test_a test_a.c && ./test_a
    npm run build && npm test
    bundle exec rspec
    vendor/bin/phpunit
    dotnet test
    python manage.py test
    ./run_tests.sh
    scripts/test
    bash -e check.sh
    python tests/test_x.py
    git ls-files '*_test.py' | xargs pytest
    D=$(mktemp -d); pytest --basetemp $D
""")


@pytest.mark.parametrize("command", PLAIN)
def test_a_plain_test_run_comes_back_as_it_was(command):
    assert runs_tests(command)
    assert rerunnable_tests(command) == command
    assert is_plain_test_run(command)
    assert cannot_fail(command) is None
    assert not only_reads_text(command)


@pytest.mark.parametrize(
    "command",
    lines("""
        pytest --collect-only -q
        pytest --version
        python -m pytest --help
        cargo test --no-run
        cargo nextest list
        go test -c
        npx jest --watch
        npx vitest watch
        npm run test:watch
        npm test -- --watchAll
        watch pytest
        make -n test
        make test-clean
        mvn package -DskipTests
        ./gradlew build -x test
        tox -e lint
        grep pytest pyproject.toml
        pip install pytest
        uv add pytest
        npm install jest
        npm run check
        which pytest
        command -v pytest
        echo pytest
        cat test_x.py
        test -f x
        /usr/bin/test -f x
        python -c 'import pytest'
        python -m py_compile test_x.py
        python latest.py
        node --check a.test.js
        bash -n run_tests.sh
        git commit -m 'make test'
    """),
)
def test_a_command_that_only_mentions_tests_runs_none(command):
    assert not runs_tests(command)
    assert rerunnable_tests(command) is None
    assert not is_plain_test_run(command)


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("pytest -q 2>&1 | tail -20", "pytest -q"),
        ("cd a && A=1 pytest 2>&1 | grep -v x | head > out || true", "cd a && A=1 pytest"),
        ("pytest > log.txt -q; echo $?", "pytest -q"),
        ("sed -i s/a/b/ x.py && pytest && git commit -am x", "pytest"),
        ("pip install -e . && npm ci && pytest", "pytest"),
        ("cat > t.py <<'EOF'\nrm -r x\npytest no\nEOF\npytest t.py", "pytest t.py"),
        ("cat > t.py <<EOF && pytest t.py\nx\nEOF", "pytest t.py"),
        ("python - <<EOF 2>&1 | tail\nx\nEOF\npytest", "pytest"),
        ("git stash && pytest; git stash pop", "pytest"),
        ("pytest; git stash; pytest; git stash pop", "pytest"),
        ("pytest a; pytest b", "pytest a && pytest b"),
        ("pytest a\nrc=$?\ncd web\nnpm test\nexit $rc", "pytest a && cd web && npm test"),
        ("make 2>&1 | tail -1; ./test_a", "make && ./test_a"),
        ("(cd build && make) && ctest | tail", "(cd build && make) && ctest"),
        ("make install && make test deploy", "make test"),
        ("cd a || exit 1; pytest", "cd a && pytest"),
        (". a/activate || . b/activate; pytest | cat", ". a/activate || . b/activate; pytest"),
        (". a/activate || true; pytest", ". a/activate; pytest"),
        ("pytest || python -m unittest", "pytest"),
        ("true || pytest", "pytest"),
        ("! pytest", "pytest"),
        ("pytest &", "pytest"),
        ("pytest() { true; }; pytest", "pytest"),
        ("npx jest -u", "npx jest"),
        ("npm test -- -u", "npm test"),
        ("python -u -m pytest --snapshot-update -q", "python -u -m pytest -q"),
        ("UPDATE_EXPECT=1 cargo test", "cargo test"),
        ("export INSTA_UPDATE=always; cargo test", "cargo test"),
        ("go test ./... -update", "go test ./..."),
        ('timeout 9 bash -c "rm x; pytest -q | tail"', "timeout 9 bash -c 'pytest -q'"),
        ("(cd a; rm x; pytest) 2>&1 | tail", "(cd a; pytest)"),
        ('out=$(pytest 2>&1); echo "$out" | tail', "(pytest 2>&1)"),
        ("if pytest; then echo ok; else echo no; fi", "pytest"),
        ("for d in a b; do pytest $d | tail; done", "for d in a b; do pytest $d || exit 1; done"),
        ("echo é; pytest -k 'é' | tail", "pytest -k 'é'"),
    ],
)
def test_only_the_tests_and_their_scene_are_run_again(command, kept):
    assert rerunnable_tests(command) == kept
    assert not is_plain_test_run(command)
    assert is_plain_test_run(kept)


@pytest.mark.parametrize(
    "command",
    lines("""
        python server.py & sleep 1; pytest; kill %1
        pytest $(rm -r build)
        if [ -f a ]; then pytest; else npm test; fi
        ./reset-db | pytest
        source ./reset-db.sh && pytest
        pytest 'unclosed
    """),
)
def test_tests_that_cannot_be_parted_from_the_rest_are_not_run_again(command):
    assert rerunnable_tests(command) is None


@pytest.mark.parametrize(
    ("command", "blamed"),
    [
        ("pytest || true", "`|| true`"),
        ("cd a && pytest 2>&1 | tail || echo failed", "`|| echo failed`"),
        ("set -euo pipefail; pytest || :", "`|| :`"),
        ("test -f x && echo yes || echo no", "`|| echo no`"),
        ("source .venv/bin/activate; pytest || exit 0", "`|| exit 0`"),
        ("pytest; true", "`true`"),
        ("pytest; exit 0", "`exit 0`"),
        ("pytest\necho $?", "`echo $?`"),
        ("set -e; set +e; pytest; echo ok", "`echo ok`"),
        ("pytest &", "`&`"),
        ("pytest & wait", "`wait`"),
        ("grep x f | wc -l", "`| wc -l`"),
        ("echo ok", "checks nothing"),
        ("", "checks nothing"),
        ("exit 0; pytest", "exits with 0"),
        ("if pytest; then echo ok; else echo no; fi", "exits with 0"),
        ("for f in a b; do cmp $f x || echo bad; done", "exits with 0"),
        ("sh -c 'pytest | tail'", "exits with 0"),
    ],
)
def test_a_check_that_cannot_fail_is_told_why(command, blamed):
    assert blamed in cannot_fail(command)


@pytest.mark.parametrize(
    "command",
    lines("""
        grep -q x f || exit 1
        ! cmd
        cmd || (echo no; exit 1)
        cmd || { echo no; exit 1; }; echo ok
        set -e; a; echo ok
        bash -ec 'a; echo ok'
        test -f x && echo ok
        [ -f x ]
        rm x || true; pytest
        pytest | tail
        pytest | head -5
        pytest; exit $?
        pytest; rc=$?; rm x; exit $rc
        x=$(pytest)
        : ${NAME:?}
        set -u; echo $NAME
        sort f | sort -c
        if grep -q x f; then exit 1; fi; echo ok
        case $(cat f) in a) exit 1;; esac; echo ok
        trap 'exit 1' ERR; a; true
        . ./asserts.sh; assert_ok; echo done
        until test -f x; do sleep 1; done
        pytest & wait $!
        ./echo
        echo 'unclosed
    """),
)
def test_a_check_that_can_fail_raises_no_alarm(command):
    assert cannot_fail(command) is None


def combined(parts):
    pairs = st.tuples(parts, st.sampled_from([" && ", " || ", "; ", " 2>&1 | "]), parts)
    shapes = ["( {} )", "{{ {}; }}", "( {} ) | tail", "! ( {} )", "if {}; then true; else ./b; fi"]
    return pairs.map("".join) | st.builds(str.format, st.sampled_from(shapes), parts)


@given(
    st.recursive(
        st.sampled_from(["./a", "./b", "true", "false", "exit 0", "exit 1", "exit", "set -e"]),
        combined,
        max_leaves=5,
    )
)
def test_bash_never_fails_a_check_that_is_said_not_to_fail(tmp_path_factory, command):
    if cannot_fail(command) is None:
        return
    for a, b in [(0, 0), (0, 1), (1, 0), (1, 1)]:
        programs = f"./a() {{ return {a}; }}; ./b() {{ return {b}; }}; "
        ran = bash(programs + with_pipefail(command), tmp_path_factory.getbasetemp())
        # Bash refuses a few that the grammar takes, such as `a | ! b`.
        assert ran.returncode == 0 or "syntax error" in ran.stdout


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("ls missing 2>&1 | tail -1", 2),
        ("cd . && false 2>&1 | tee log | cat > copy", 1),
        ("(false | tail)", 1),
        ("false | grep -v x | tail", 1),
        ("for i in 1; do false | tail; done", 1),
        ("echo é; false | tail # é", 1),
        ("set +o pipefail; false | tail", 1),
        ("sh <<EOF 2>&1 | tail\nexit 3\nEOF", 3),
        ("sh -c 'seq 200000; exit 3' | head -1", 3),
        ("seq 200000 | head -1", 0),
        ("seq 200000 | head -2 | tail -1", 0),
        ("yes | head -1", 0),
        ("yes | sed 1q | tail", 0),
        ("seq 200000 | grep -m1 1 | tail", 0),
        ("seq 200000 | grep -q 1 && echo a | tail", 0),
        ("(seq 200000 | grep -q 1) | tail", 0),
        ("! false | tail", 0),
    ],
)
def test_showing_output_neither_hides_a_failure_nor_makes_one(command, code, tmp_path):
    ran = bash(with_pipefail(command), tmp_path)
    assert ran.returncode == code
    assert ran.stdout == bash(command, tmp_path).stdout


@pytest.mark.parametrize("command", ["big | grep -q x", "pytest", "echo 'a | tail'", "a | ("])
def test_any_other_command_gets_no_pipefail(command):
    assert with_pipefail(command) == command


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("grep -q x f && ! rg y", True),
        ("[ -f a ] || exit 1", True),
        ('cd src && test "$(wc -l < a)" -lt 9', True),
        ("git grep -q x; diff a b; ls; cat a | jq .x", True),
        ("find . -name '*.py' | xargs grep -L x", True),
        ("sh -c 'grep x f'", True),
        ("python app.py | grep -q x", False),
        ('[ "$(./app)" = 3 ]', False),
        ("diff <(./app) expected", False),
        ("find . -exec python {} +", False),
        ("awk -f report.awk data", False),
        ("./test", False),
        ("echo ok", False),
    ],
)
def test_a_check_only_reads_text_if_it_runs_no_code(command, expected):
    assert only_reads_text(command) is expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("./missing.sh", True),
        ("./test_a.py", True),
        ("sh missing.sh", True),
        ("cd missing && true", True),
        ("make missing", True),
        ("make calls-missing", True),
        ("npm run missing", True),
        ("node missing.js", True),
        ("node --test missing.js", True),
        ("python missing.py", True),
        ("python -m missing", True),
        ("python -m unittest test_missing", True),
        ("python -m unittest test_a.Missing test_missing", True),
        ("python -m unittest test_missing imports", False),
        ("python -m pytest missing.py", True),
        ("python -m pytest test_a.py::test_missing", True),
        ("python -m pytest test_a.py", False),
        ("python -m unittest imports", False),
        ("python imports.py", False),
        ("node imports.js", False),
        ("make needs-missing", False),
        ("grep x missing", False),
    ],
)
def test_a_missing_check_is_told_from_a_failing_one(command, expected, tmp_path):
    program, _, arguments = command.partition(" ")
    if program in ("make", "npm", "node") and not shutil.which(program):
        lacks(program)
    files = {
        "Makefile": "calls-missing:\n\t./missing\nneeds-missing: gone.c\n",
        "package.json": "{}",
        "imports.py": "import missing\n",
        "imports.js": "require('./missing')\n",
        "test_a.py": "def test_a():\n    print('python: No module named x')\n    assert False\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    found = sys.executable if program == "python" else shutil.which(program)
    quiet = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 npm_config_update_notifier=false"
    node_folder = (shutil.which("node") or "").rpartition("/")[0]

    ran = bash(f"{quiet} PATH=$PATH:{node_folder} {found or program} {arguments}", tmp_path)

    assert ran.returncode != 0
    assert could_not_run(ran.returncode, ran.stdout) is expected, ran.stdout


def test_a_pass_or_a_timeout_is_no_missing_check():
    assert not could_not_run(0, "python: No module named x")
    assert not could_not_run(None, "python: No module named x")


SYNTAX = """pytest make cd tail head ; && || | & ( ) { } ! if then else fi for in do done while
    > < <<E E 2>&1 >&- $( ` ' " \\ # = A=1 sh -c exit set é [ ]""".split()  # noqa: SIM905


@settings(max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*SYNTAX, "\n"]), max_size=10).map(" ".join))
def test_any_text_gets_an_answer_and_what_is_run_again_runs_tests(command):
    cannot_fail(command)
    only_reads_text(command)
    with_pipefail(command)
    if kept := rerunnable_tests(command):
        assert runs_tests(kept)
