"""What a command says that it writes. Commands are run only in a scratch folder."""

import subprocess
import tarfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pilothouse.core.safety.writes import writes_of

FILES = ["app.py", "test_app.py", "notes.md", "a b.txt", ".env", "package.json"]
FILES += ["src/app.py", "src/web.ts", "src/deep/x.py", "lib/app.py", "lib/own.go"]
ABSENT = ["new.txt", "out/a.txt", "lib/web.ts", "lib/deep/x.py", "package-lock.json", "app.py.bak"]
DIFF = "--- a/src/app.py\n+++ b/src/app.py\n@@ -1 +1 @@\n-x\n+y\n"
PYTHON = "app.py test_app.py src/app.py src/deep/x.py lib/app.py lib/deep/x.py"
SRC = "src/app.py src/web.ts src/deep/x.py"


def make_project(root: Path) -> Path:
    for name in FILES:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("x\n")
    (root / "fix.diff").write_text(DIFF)
    with tarfile.open(root / "notes.tar", "w") as archive:
        archive.add(root / "notes.md", "notes.md")
    return root


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("writes").resolve())


# A command, all that it names among FILES and ABSENT, and whether it may write more.
CASES = [
    ("cat app.py | grep x; wc -l < notes.md", "", "never"),
    ("until curl -sf localhost:1/ >/dev/null; do sleep 1; done", "", "never"),
    ("while [[ ! -f new.txt ]]; do sleep 1; done; cat new.txt", "", "never"),
    ("for ((i=0; i<3; i++)); do echo $i; done", "", "never"),
    ("git add -A && git status 2>&1", "", "never"),
    ("pytest test_app.py", "", "unlikely"),
    ("PYTHONPATH=src uv run python -m pytest -q app.py 2>&1 | tail -5", "", "unlikely"),
    (". .venv/bin/activate && .venv/bin/mypy app.py", "", "unlikely"),
    ("ruff check app.py && black --check . && npx tsc --noEmit", "", "unlikely"),
    ("npm test; npm run lint; go test ./...; cargo clippy", "", "unlikely"),
    ("pytest > new.txt", "new.txt", "unlikely"),
    ("pytest --snapshot-update", "", "possibly"),
    ("npx jest -u", "", "possibly"),
    ("npm run lint:fix", "", "possibly"),
    ("python app.py", "", "possibly"),
    ("./rm app.py", "", "possibly"),
    ("make", "", "possibly"),
    ("echo 'open", "", "possibly"),
    ("$(which tool) app.py", "", "possibly"),
    ("echo app.py >> notes.md", "notes.md", "never"),
    ("cat > new.txt <<E\napp.py\nE", "new.txt", "never"),
    ("cd src && cat <<E > app.py && touch web.ts\nx\nE", "src/app.py src/web.ts", "never"),
    ("cd src; rm app.py", "src/app.py", "never"),
    ("cd missing; rm app.py", "app.py", "never"),
    ("(cd src && rm app.py); touch notes.md", "src/app.py notes.md", "never"),
    ("cd src && ls 2>&1 | tee app.py; rm web.ts", "src/app.py src/web.ts", "never"),
    ("pushd src; popd; rm app.py", "app.py", "never"),
    ("env -C lib rm app.py; git -C src rm app.py", "lib/app.py src/app.py", "never"),
    ("rm -r src", SRC, "never"),
    ("rm *.py", "app.py test_app.py", "never"),
    ("rm '*.py'", "", "never"),
    ("rm {src,lib}/app.py", "src/app.py lib/app.py", "never"),
    ("a=src; b=app; rm $a/$b.py", "src/app.py", "never"),
    ("a=src; b=deep; c=$a/$b/x.py; echo > $c", "src/deep/x.py", "never"),
    ('rm "$FOLDER/app.py"', "lib/app.py", "never"),
    ('f=(app.py notes.md); rm "${f[@]}"', "app.py notes.md", "never"),
    ('tidy() { rm "$1"; }; tidy app.py', "app.py", "never"),
    ("bash -c 'rm \"$1\"' _ app.py", "app.py", "never"),
    ("mv app.py new.txt", "app.py new.txt", "never"),
    ("mv src/web.ts lib", "src/web.ts lib/web.ts", "never"),
    ("cp app.py lib", "lib/app.py", "never"),
    ("cp -r src/. lib", "lib/app.py lib/web.ts lib/deep/x.py", "never"),
    ("cp -r src out", "out/a.txt", "never"),
    ("rsync -a --exclude deep src/ lib", "lib/app.py lib/web.ts", "never"),
    ("ln -s app.py new.txt", "new.txt", "never"),
    ("install -m 644 app.py lib/", "lib/app.py", "never"),
    ("mkdir -p src out", "out/a.txt", "never"),
    ("chmod -x app.py; touch -r notes.md .env", "app.py .env", "never"),
    ("truncate -s 0 app.py; dd if=notes.md of=.env", "app.py .env", "never"),
    ("sed -i s/notes.md/b/ app.py", "app.py", "never"),
    ("sed -i '' -e s/a/b/ app.py", "app.py", "never"),
    ("sed -i.bak s/a/b/ app.py", "app.py app.py.bak", "never"),
    ("sed 's|a|b|' app.py > new.txt", "new.txt", "never"),
    ("perl -pi -e s/a/b/ app.py", "app.py", "never"),
    ("patch -p1 < fix.diff", "src/app.py", "never"),
    ("git apply fix.diff", "src/app.py", "never"),
    (f"git apply <<'E'\n{DIFF}E", "src/app.py", "never"),
    ("sort -o notes.md app.py", "notes.md", "never"),
    ("curl -sSLo new.txt https://example.com/app.py", "new.txt", "never"),
    ("tar xf notes.tar", "notes.md", "never"),
    ("tar -xzf missing.tgz -C out; unzip missing.zip -d src", f"out/a.txt {SRC}", "never"),
    ("tar czf new.txt src", "new.txt", "never"),
    ("git mv app.py new.txt", "app.py new.txt", "never"),
    ("git restore --staged app.py; git rm --cached notes.md", "", "never"),
    ("git checkout HEAD~1 -- src", SRC, "never"),
    ("git checkout main", "", "possibly"),
    ("ruff format", PYTHON, "never"),
    ("ruff check --select I --fix src", "src/app.py src/deep/x.py", "never"),
    ("black app.py && pytest test_app.py", "app.py", "unlikely"),
    ("npx prettier --write 'src/**/*.ts'", "src/web.ts", "never"),
    ("pnpm exec eslint --fix src", "src/web.ts", "never"),
    ("gofmt -l . ; go fmt ./...", "lib/own.go", "never"),
    ("npm install left-pad", "package.json package-lock.json", "possibly"),
    ("cd src && npm install", "package-lock.json", "possibly"),
    ('for f in *.py; do sed -i s/a/b/ "$f"; done', "app.py test_app.py", "never"),
    ('for f in *.py; do cat "$f"; done', "", "never"),
    ('for f in app.py; do cp $f "${f%.py}.py.bak"; done', "app.py.bak", "never"),
    ("find src -type f -delete", SRC, "never"),
    ("find . -name '*.py' -exec sed -i s/a/b/ {} +", PYTHON, "never"),
    ("find . -name '*.py' -exec grep x {} +", "", "never"),
    ("find src -name '*.py' -not -path '*/deep/*' | xargs rm", "src/app.py", "never"),
    ('find src -name "*.ts" | while read -r f; do rm "$f"; done', "src/web.ts", "never"),
    ("grep -rl x . | xargs sed -i s/a/b/", "", "possibly"),
    ('rm "$(./which-file)"', "", "possibly"),
    ("python -c \"open('new.txt', 'w').write(open('app.py').read())\"", "new.txt", "possibly"),
    ("python -c \"print(open('app.py').read())\"", "", "possibly"),
    ("python3 - <<'E'\np = Path('src/app.py')\np.write_text('src')\nE", "src/app.py", "possibly"),
    ("cd lib && node -e \"fs.writeFileSync('app.py', '')\"", "lib/app.py", "possibly"),
]


@pytest.mark.parametrize(("command", "named", "others"), CASES)
def test_a_command_names_just_what_it_writes(root, command, named, others):
    writes = writes_of(command, root, root / "home", {"FOLDER": "lib"})
    assert {name for name in FILES + ABSENT if writes.names(root / name)} == set(named.split())
    assert writes.others == others


def test_a_write_through_a_link_names_the_file_and_a_removal_names_the_link(tmp_path):
    (tmp_path / "link").symlink_to("file")
    assert writes_of("echo > link", tmp_path, tmp_path, {}).names(tmp_path / "file")
    removal = writes_of("rm link", tmp_path, tmp_path, {})
    assert removal.names(tmp_path / "link")
    assert not removal.names(tmp_path / "file")


@pytest.mark.parametrize(
    "command",
    [
        "f() { f; f; }; f",
        "echo " + "{a,b}" * 40,
        "a=xx; " + "a=$a$a; " * 60,
        "( " * 3000 + "ls" + " )" * 3000,
    ],
    ids=["recursion", "braces", "doubling", "nesting"],
)
def test_a_command_that_is_too_much_to_follow_may_write_anything(root, command):
    assert writes_of(command, root, root, {}).others == "possibly"


# All paths are relative and lead down, so whatever is put together stays in the scratch folder.
STEPS = ["cd src", "cd missing", "cd deep", "mkdir -p out", "cd out", "f=app.py", "f='a b.txt'"]
STEPS += ["rm -r src", "rm -f $f", 'rm -f "$f"', "rm *.py", "touch new.txt", "mv app.py lib"]
STEPS += ["cp -r src lib", "cp app.py out", "echo y >> app.py", "set -e", "false", "exit"]
STEPS += ["[ -f app.py ]", "[ -d out ]", "mv src out", "find . -name 'x.*' -delete"]
FORMS = ["{}", "{}", "({})", "! {}", "{} 2>&1 | cat", "for f in *.py; do {}; done"]
FORMS += ["if {}; then rm -f notes.md; fi"]


@settings(max_examples=80, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(STEPS), st.sampled_from(FORMS), st.sampled_from([";", "\n", "&&", "||"])
        ),
        max_size=6,
    )
)
def test_what_bash_changes_was_named_unless_more_was_said_to_be_possible(tmp_path_factory, steps):
    def contents():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    folder = make_project(tmp_path_factory.mktemp("run").resolve())
    command = " ".join(f"{form.format(step)} {joint}" for step, form, joint in steps) + " :"
    writes = writes_of(command, folder, folder, {})
    before = contents()
    subprocess.run(["bash", "-c", command], cwd=folder, env={"PATH": "/usr/bin:/bin"}, input=b"")
    changed = {path for path, _ in before.items() ^ contents().items()}
    assert writes.others == "possibly" or all(map(writes.names, changed)), command
