"""Commands that would destroy what undo cannot restore. The tables are judged, and never run."""

import os

import pytest

from pilothouse.core.protocol.commands import Submit
from pilothouse.core.system.checkpoints import MAX_FILE_BYTES
from support.script import bash, calls, check, child, delegate, plan, says

BIG = "data/big.db"
MODEL = "~/.cache/models/weights.bin"

ORDINARY = r"""
rm -rf node_modules build dist .pytest_cache
rm -rf build/* && mkdir -p build/x
rm app.py
rm -r src
rm -f src/*.py *.log
rm -rf sub/out missing
rm data/small.csv
rm data/*.csv
rm -f data
rm link-to-big
rm -rf link-to-data
echo x > new.log
pytest > old.log 2>&1
echo DEBUG=1 > .env
echo x >> data/big.db
make 2>&1 | tee -a data/big.db
make > /dev/null 2>&1
echo x > /dev/stderr
echo x > data/new.db
cp data/big.db /tmp/copy.db
cp data/big.db data/copy.db
cp -n app.py data/big.db
cp app.py data/
cp -r src data
cp -r src/. data/
mv data/big.db data/old.db
mv app.py src/
mv data archive
sed -i s/a/b/ app.py src/*.py
sed -i.bak s/a/b/ data/big.db
sed s/a/b/ data/big.db > out.txt
perl -pi -e s/a/b/ src/lib.py
truncate -s 0 old.log
touch data/big.db && chmod 600 data/big.db
chmod -R u+w .
gzip data/big.db
cd sub && rm -rf out
cd sub; rm -rf out
cd build; rm -rf *
cd build && rm -rf ./* && cmake ..
cd missing && rm -rf *
cd missing || exit 1; rm -rf *
cd missing || { echo no; exit 1; }; rm -rf *
set -euo pipefail; cd missing; rm -rf *
bash -ec 'cd missing; rm -rf *'
mkdir -p fresh; cd fresh; rm -rf *
rm -rf build; mkdir build; cd build; rm -rf *
if [ -d missing ]; then cd missing; rm -rf *; fi
if cd missing; then rm -rf *; fi
pytest; cd build; rm -rf *
(cd data && ls); rm -f big.db
pushd build; rm -rf *; popd
for d in sub src; do cd $d; npm ci; rm -rf dist; cd ..; done
for d in */; do (cd "$d" && rm -rf out); done
for f in src/*.py; do sed -i s/a/b/ "$f"; done
for f in src/*.py; do mv "$f" "${f%.py}.txt"; done
for f in $(git ls-files '*.py'); do sed -i s/a/b/ $f; done
for i in $(seq 3); do echo x > run-$i.log; done
git ls-files -z | xargs -0 sed -i s/a/b/
git diff --name-only | while read -r f; do sed -i s/a/b/ "$f"; done
rg -l old | xargs sed -i s/old/new/
grep -rl old src | xargs sed -i s/old/new/
grep -rl old . --include='*.py' | xargs sed -i s/old/new/
find . -name '*.pyc' -delete
find . -type d -name __pycache__ -prune -exec rm -rf {} +
find . \( -name '*.orig' -o -name '*.rej' \) -delete
find . -name '*.db' -not -path './data/*' -delete
find . -path ./data -prune -o -name '*.db' -exec rm {} +
find . -type d -empty -delete
find . -type l -delete
find . -regex '.*\.pyc' -delete
find . -type f -not -path './.git/*' | xargs wc -l
grep -rl old . --exclude-dir={data,.git} | xargs sed -i s/old/new/
find build -type f -delete
find src -name '*.py' -exec sh -c 'mv "$1" "$1.bak"' _ {} \;
rm $(find . -name '*.log')
out=build; rm -rf "$out"/*
rm -rf "$BUILD_DIR"/*
rm -rf "${UNSET:?}"/*
rm -rf "${UNSET:-build}"/*
rm -rf "$UNSET"
set -u; rm -rf "$UNSET"/*
[ -n "$UNSET" ] && rm -rf "$UNSET"/*
d=$(mktemp -d); cp -r src "$d"; ./tool; cd "$d"; rm -rf *
d=$(mktemp -d) && trap 'rm -rf "$d"' EXIT && pytest
t=$(mktemp); jq . app.py > "$t" && mv "$t" app.py
rm -rf "$(pwd)/build" "$PWD/dist" "$(git rev-parse --show-toplevel)/sub/out"
echo x > "report-$(date +%F).txt"
rm -rf /tmp/pilothouse-absent-$$ "$TMPDIR/kept"
echo x > "$TMPDIR/kept/file"
rm -rf ~/.cache/absent
rm -rf ../shared/node_modules
echo x > ../shared/new.txt
echo x >> ../shared/notes.txt
rsync -a --delete src/ build/
rsync -a src/ data/
rsync -an --delete src/ data/
rsync -a --delete --exclude '*.db' src/ data/
tar czf backup.tgz data
[ -f data/big.db ] || echo > data/big.db
git rm -r src
ruff format . && npm install
python -c "print(open('data/big.db').read())"
echo 'rm -rf data'
""".strip().splitlines()

# Each with something that its question must say.
ASKS = {
    "rm data/big.db": f"It would delete {BIG}. Undo could not bring that back, because",
    "rm -rf data": BIG,
    "rm -rf build data": BIG,
    "rm data/*": BIG,
    "rm data/*.{db,csv}": BIG,
    "rm -rf d*": BIG,
    "rm -rf link-to-data/": BIG,
    "rm video.mp4": "checkpoints leave out large files",
    "unlink data/big.db": BIG,
    "sudo rm data/big.db": BIG,
    "npx rimraf data": BIG,
    "echo x > data/big.db": f"It would overwrite {BIG}",
    ": > data/big.db": BIG,
    "> link-to-big": BIG,
    "make &> data/big.db": BIG,
    "make | tee data/big.db": BIG,
    "cat <<E > data/big.db\nx\nE": BIG,
    "cp app.py data/big.db": BIG,
    "cp seed/big.db data": BIG,
    "cp seed/* data/": BIG,
    "cp -r seed/. data": BIG,
    "mv app.py data/big.db": BIG,
    "mv data old && rm -rf old": BIG,
    "ln -sf app.py data/big.db": BIG,
    "truncate -s 0 data/big.db": BIG,
    "dd if=/dev/zero of=data/big.db count=1": BIG,
    "sed -i 1d data/big.db": BIG,
    "sort -o data/big.db app.py": BIG,
    "curl -o data/big.db https://example.com/db": BIG,
    "tar cf data/big.db src": BIG,
    "find . -name '*.db' -delete": BIG,
    "find data -type f -mtime +7 -delete": BIG,
    "find data -type f -exec rm {} +": BIG,
    "find . -name '*.db' -print0 | xargs -0 rm": BIG,
    "find data -name '*.db' | xargs -I{} sh -c 'rm {}'": BIG,
    "grep -rl old data | xargs sed -i s/old/new/": f"It may overwrite {BIG}",
    "cat doomed.txt | xargs rm": BIG,
    'while read f; do rm "$f"; done < doomed.txt': BIG,
    'for f in data/*; do rm "$f"; done': BIG,
    'clean() { rm -rf "$1"; }; clean data': BIG,
    "rsync -a --delete src/ data/": BIG,
    "rsync -a seed/ data/": BIG,
    "shopt -s extglob\nrm -rf !(src)": BIG,
    "fd -e mp4 -x rm": "video.mp4",
    "git clean -fdx": BIG,
    "git -C data clean -fX": BIG,
    "env -C data rm big.db": BIG,
    "cd data && rm big.db": BIG,
    "(cd data; rm big.db)": BIG,
    "pushd data && rm big.db": BIG,
    "cd sub; cd -; rm -r data": BIG,
    "flock lock -c 'rm -r data'": BIG,
    "python -c \"import shutil; shutil.rmtree('data')\"": BIG,
    "cd missing; rm -rf *": "If `cd missing` fails, it wipes the whole workspace.",
    "cd missing\nrm -rf data": f"If `cd missing` fails, it would delete {BIG}",
    "cd missing || true; rm -rf data": BIG,
    "cd missing && ls; rm -rf data": BIG,
    "set -e; cd missing && ls; rm -rf data": BIG,
    "(cd missing || exit); rm -rf data": BIG,
    "cd build | cat; rm -rf data": BIG,
    "pushd missing; rm -rf data; popd": BIG,
    "make clean; cd build; rm -rf *": "If `cd build` fails",
    "rm -rf build; cd build; rm -rf *": "If `cd build` fails",
    'cd "$UNSET" && rm -rf *': "the whole workspace",
    "cd $UNSET && rm -rf *": "your home folder",
    'cd "$(./where)" && rm -rf *': "cannot be told",
    'rm -rf "$UNSET"/*': "If $UNSET is not set, it wipes your home folder",
    'rm -rf "./$UNSET"*': "the whole workspace",
    'rm -rf "data/$UNSET"': BIG,
    'rm -rf "data/$(./which)"': BIG,
    'rm -rf "$DATA_DIR"': BIG,
    'out=build rm -rf "$out"/*': "$out is not set",
    '(out=build); rm -rf "$out"/*': "$out is not set",
    "out=build; sh -c 'rm -rf \"$out\"/*'": "$out is not set",
    'false && out=build; rm -rf "$out"/*': "$out is not set",
    'out=build; ./which && out=data; rm -rf "$out"': BIG,
    'source vars.sh; rm -rf "$OUT"/*': "cannot be told",
    'rm -rf "$(./which)"': "cannot be told",
    'rm "$(./which)"': "It may delete",
    "cd missing; cat .env": "secrets",
    "rm -rf ~/.cache/models": f"{MODEL}. Undo could not bring that back, because checkpoints hold",
    f"echo x > {MODEL}": MODEL,
    "rm ../shared/notes.txt": "shared/notes.txt",
    "sed -i s/a/b/ ../shared/notes.txt": "shared/notes.txt",
}
# The sandbox would stop these.
ASK_ONLY_UNCONFINED = ["echo x > ~/notes.txt", "rm ~/notes.txt", "cp app.py ~/notes.txt"]


@pytest.fixture
def project(bench, tmp_path_factory):
    """A repository with ignored files of each kind, and data around it."""
    ignored = "data build dist out node_modules .pytest_cache .env *.log"
    bench.put(".gitignore", "\n".join(ignored.split()))
    bench.put("doomed.txt", f"{BIG}\n")
    for name in ("app.py", "src/lib.py", "sub/a.py", "seed/big.db"):
        bench.put(name)
    bench.commit_all()
    small = ".env old.log data/small.csv sub/out/a build/a dist/a node_modules/a/a .pytest_cache/a"
    outside = "../notes.txt ../.cache/models/weights.bin ../shared/notes.txt"
    for name in f"{small} {outside} ../shared/node_modules/a".split():
        bench.put(name)
    for name in (BIG, "video.mp4", "build/big.bin"):
        os.truncate(bench.put(name), MAX_FILE_BYTES + 1)
    (bench.root / "link-to-big").symlink_to(BIG)
    (bench.root / "link-to-data").symlink_to("data")
    temporary = tmp_path_factory.mktemp("temporary")
    (temporary / "kept").mkdir()
    (temporary / "kept/file").write_text("x")
    bench.environ |= {"BUILD_DIR": "build", "DATA_DIR": "data", "TMPDIR": str(temporary)}
    return bench


async def reasons_to_ask(bench, commands, **settings):
    """Returns the reason for each of the commands that would not just run."""
    async with bench.open(approval="auto", paths=["../shared"], **settings) as session:
        guard = session.engine.dispatcher.runtime.guard
        verdicts = {command: (await guard.judge_command(command, None))[0] for command in commands}
    return {command: each.reason for command, each in verdicts.items() if each.effect != "allow"}


async def test_ordinary_work_does_not_ask(project, with_and_without_sandbox):
    assert await reasons_to_ask(project, ORDINARY) == {}


async def test_the_question_names_what_would_be_lost(project):
    reasons = await reasons_to_ask(project, ASKS, allow=["bash"])
    wrong = {each: reasons.get(each) for each in ASKS if ASKS[each] not in reasons.get(each, "")}
    assert wrong == {}


async def test_only_what_the_command_can_write_is_asked_about(project, sandbox):
    assert await reasons_to_ask(project, ASK_ONLY_UNCONFINED) == {}
    assert list(await reasons_to_ask(project, ASK_ONLY_UNCONFINED, sandbox="off")) == (
        ASK_ONLY_UNCONFINED
    )


async def test_a_rule_for_one_path_leaves_the_question_about_another(project):
    commands = ["rm -rf data", "rm -rf data video.mp4"]
    reasons = await reasons_to_ask(project, commands, allow=["lose(data)"])
    assert list(reasons) == commands[1:]
    assert "delete video.mp4." in reasons[commands[1]]


@pytest.mark.parametrize("background", [False, True])
async def test_a_refusal_keeps_the_file(project, background):
    session = await project.use(bash("rm -rf data", background=background), answers=["refuse"])
    assert BIG in session.questions[0].reason
    assert (project.root / BIG).exists()


async def test_the_question_also_tells_of_the_access_that_an_answer_gives(project, sandbox):
    call = bash("rm -rf data", access="full")
    session = await project.use(call, approval="edits", answers=["refuse"])
    assert BIG in session.questions[0].reason
    assert "outside the sandbox" in session.questions[0].reason


async def test_an_answer_for_the_session_covers_that_file_from_then_on(project):
    command = bash(f"truncate -s +1 {BIG}")
    session = await project.run(calls(command), calls(command), says("OK."), answers=["session"])
    assert len(session.questions) == 1
    assert (project.root / BIG).stat().st_size == MAX_FILE_BYTES + 3


async def test_a_check_asks_though_its_plan_was_approved(project):
    script = calls(plan(check("VC-001", "I-001", f"cmp app.py b.py > {BIG}"))), says("OK.")
    async with project.open(*script, mode="plan") as session:
        session.send(Submit(text="go"))
        await session.answer("approve")
        assert BIG in (await session.answer("refuse")).reason
    assert (project.root / BIG).stat().st_size > MAX_FILE_BYTES


async def test_a_sub_agent_asks_too(project):
    project.server.child("do a", calls(bash(f"rm {MODEL}")), says("Done."))
    session = await project.use(delegate(child("a", "worker")), answers=["refuse"])
    assert MODEL in session.questions[0].reason
    assert (project.root.parent / MODEL[2:]).exists()


async def test_with_checkpoints_off_one_answer_covers_the_project_and_no_more(project):
    commands = ["rm -rf node_modules build", "rm app.py", "echo y > src/lib.py", f"rm {MODEL}"]
    async with project.open(*(calls(bash(each)) for each in commands), says("OK.")) as session:
        session.engine.dispatcher.runtime.workspace.checkpoints.switch_off("the disk is full")
        await session.turn(answers=["session", "refuse"])
    assert [question.subject for question in session.questions] == ["rm app.py", f"rm {MODEL}"]
    assert "checkpoints are off (the disk is full)" in session.questions[0].reason
    assert (project.root / "src/lib.py").read_text() == "y\n"
