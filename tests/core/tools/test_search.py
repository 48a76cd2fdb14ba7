import shutil

import pytest

from support.script import call, calls, says


@pytest.fixture(params=["ripgrep", "plain"])
def search(request, bench):
    if request.param == "plain":
        bench.environ["PATH"] = str(bench.root / "nothing")
    elif not shutil.which("rg"):
        pytest.skip("ripgrep is not installed")
    bench.put(".gitignore", "build/\n*.log\n!keep.log\n")
    bench.put("src/.gitignore", "made.py\n")
    names = "top.py src/a.py src/deep/b.py src/made.py src/x.log build/c.py keep.log .ci/run .git/d"
    for name in names.split():
        bench.put(name, "first\r\nneedle -x\r\n")
    bench.put("binary", b"\0needle")

    async def search(name, pattern, **more):
        run = await bench.run(calls(call(name, pattern=pattern, **more)), says("OK."))
        assert ("ripgrep is not installed" in run.notices) == (request.param == "plain")
        return run.of("tool_finished")[0]

    return search


async def test_grep_skips_what_git_ignores(search):
    found = (await search("grep", "(?i)NEEDLE -x$")).output.split("\n")
    names = [".ci/run", "keep.log", "src/a.py", "src/deep/b.py", "top.py"]
    assert found == [f"{name}:2:needle -x" for name in names]


async def test_grep_in_a_folder_still_heeds_the_rules_above_it(search):
    found = (await search("grep", "-x", path="src")).output
    assert found == "src/a.py:2:needle -x\nsrc/deep/b.py:2:needle -x"
    assert (await search("grep", "first", path="build/c.py")).output == "build/c.py:1:first"


async def test_no_match_is_a_success_and_a_bad_pattern_is_not(search):
    nothing = await search("grep", "absent")
    bad = await search("grep", "(")
    assert (nothing.ok, nothing.output) == (True, "No matches.")
    assert not bad.ok
    assert "regular expression" in bad.output


async def test_glob_matches_as_people_expect(search, bench):
    cases = {
        "*.py": "src/a.py src/deep/b.py top.py",
        "src/*.py": "src/a.py",
        "./*.py": "top.py",
        "**/{a,b}.py": "src/a.py src/deep/b.py",
        f"{bench.root}/src/**/b.*": "src/deep/b.py",
        "run": ".ci/run",
    }
    for pattern, names in cases.items():
        assert (await search("glob", pattern)).output.split() == names.split()
    assert (await search("glob", "*.log", path="src")).output == "No files match."
