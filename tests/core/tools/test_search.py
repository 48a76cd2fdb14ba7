import shutil

import pytest

from support.script import call, calls, says


@pytest.fixture(params=["ripgrep", "plain"])
def search(request, bench, tmp_path):
    if request.param == "plain":
        only_git = tmp_path / "only-git"
        only_git.mkdir()
        (only_git / "git").symlink_to(shutil.which("git"))
        bench.environ["PATH"] = str(only_git)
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
    assert nothing.ok
    assert nothing.output.startswith("No matches.\n")
    assert "ignored by git: build, src/made.py, src/x.log]" in nothing.output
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
    *found, nothing = (await bench.use(*map(glob, cases), glob("*.log", path="src"))).outputs
    assert [output.split() for output in found] == [paths.split() for paths in cases.values()]
    assert nothing.startswith("No files match.\n")
    assert nothing.endswith("ignored by git: src/x.log]")


def grep(pattern, **more):
    return call("grep", pattern=pattern, **more)


def names(pattern, **more):
    return grep(pattern, files_only=True, **more)


def glob(pattern, **more):
    return call("glob", pattern=pattern, **more)


async def assert_outputs(bench, cases):
    run = await bench.use(*(asked for asked, _ in cases))
    assert run.outputs == [expected for _, expected in cases]


async def test_grep_shows_what_its_arguments_ask_for(search, bench):
    bench.put("n", "one\nf(a.b)\nthree\nfour\nfive\nF(axb)\n=7\n")
    bench.put("long", "wide" + "x" * 500)
    await assert_outputs(
        bench,
        [
            (grep("f(a.b)", literal=True), "n:2:f(a.b)"),
            (grep("=7"), "n:7:=7"),
            (grep("^one|^F", context=1), "n:1:one\nn-2-f(a.b)\n--\nn-5-five\nn:6:F(axb)\nn-7-=7"),
            (grep("three", before=1), "n-2-f(a.b)\nn:3:three"),
            (grep("three", context=1, before=0), "n:3:three\nn-4-four"),
            (grep(r"f\(", ignore_case=True, count=True, context=3), "n:2"),
            (grep("three.*five", multiline=True), "n:3:three\nn:4:four\nn:5:five"),
            (grep(r"three\nfour"), "n:3:three\nn:4:four"),
            (grep("three\nfour", literal=True), "n:3:three\nn:4:four"),
            (grep(r"three[^\n]*\s+four", path="n"), "No matches."),
            (names("needle|first", path="src"), "src/a.py\nsrc/deep/b.py"),
            (
                grep(".", path="n", offset=2, limit=1),
                "n:3:three\n[Rows 3 to 3 of 7. Go on with offset=3.]",
            ),
            (grep("one", offset=5), "[The offset is past the last row, which is number 1.]"),
            (grep("wide"), f"long:1:wide{'x' * 396} [... omitted end of long line]"),
        ],
    )


async def test_a_glob_or_a_type_narrows_grep_and_lifts_no_ignore_rule(search, bench):
    bench.put("my docs/c.md", "needle")
    await assert_outputs(
        bench,
        [
            (names("needle", glob="*.py"), "src/a.py\nsrc/deep/b.py\ntop.py"),
            (names("needle", glob="src/*.py"), "src/a.py"),
            (names("needle", glob="src/**/b.py", path="src"), "src/deep/b.py"),
            (names("needle", glob="*.log, {top,a}.py"), "keep.log\nsrc/a.py\ntop.py"),
            (names("needle", glob="my docs/*"), "my docs/c.md"),
            (names("needle", glob="*.py !deep !top.*"), "src/a.py"),
            (names("needle", glob="!src/**", type="python"), "top.py"),
            (names("needle", type="log"), "keep.log"),
            (names("needle", glob="{binary,top.py}"), "top.py"),
        ],
    )


async def test_context_counts_and_links_show_nothing_of_a_secret_file(search, bench):
    bench.put("keys/.env", "token\nhunter2\n")
    (bench.root / "src/plain.txt").symlink_to("../keys/.env")
    asked = grep("token", context=2), grep("token", count=True), grep("hunter2", path="src")
    for output in (await bench.use(*asked)).outputs:
        assert output.startswith("[Matches are left out of files that need approval")
        assert "hunter2" not in output


async def test_an_ignored_folder_is_searched_whole_once_it_is_named(search, bench):
    bench.put(".gitignore", "node_modules\ndist\n")
    bench.put(".venv/.gitignore", "*\n")
    bench.put(".venv/lib/click/core.py", "rare")
    bench.put("node_modules/zod/dist/index.js", "rare")
    skipped = "[Skipped unless you name them; ignored by git: .venv, node_modules"
    await assert_outputs(
        bench,
        [
            (names("rare", path=".venv"), ".venv/lib/click/core.py"),
            (names("rare", path=".venv/lib/click"), ".venv/lib/click/core.py"),
            (names("rare", path="node_modules/zod"), "node_modules/zod/dist/index.js"),
            (names("rare", glob="node_modules/**/*.js"), "node_modules/zod/dist/index.js"),
            (glob(".venv/**/*.py"), ".venv/lib/click/core.py"),
            (glob("*.js", path="node_modules"), "node_modules/zod/dist/index.js"),
            (grep("rare"), f"No matches.\n{skipped}, src/made.py]"),
            (glob("**/zod/**"), f"No files match.\n{skipped}]"),
        ],
    )


async def test_a_tracked_file_is_found_under_an_ignore_rule(search, bench):
    bench.put("build/gone.py", "needle")
    bench.put("build/untracked.py", "needle")
    bench.git("init")
    bench.git("add", "-f", "build/c.py", "build/gone.py")
    (bench.root / "build/gone.py").unlink()
    found = await bench.use(names("needle"), names("needle", glob="*.py"), glob("*.py"))
    for output in found.outputs:
        assert [name for name in output.split() if "build" in name] == ["build/c.py"]


async def test_brackets_in_a_name_stand_for_themselves(search, bench):
    for name in ("app/[slug]/page.tsx", "app/s/page.tsx", "app/[[...all]]/[id].jsx"):
        bench.put(name, "rare")
    await assert_outputs(
        bench,
        [
            (glob("app/[slug]/*.tsx"), "app/[slug]/page.tsx"),
            (glob(r"app/\[slug\]/*.tsx"), "app/[slug]/page.tsx"),
            (glob("**/[slug]/*.[jt]sx"), "app/[slug]/page.tsx"),
            (glob("**/[[...all]]/[id].*"), "app/[[...all]]/[id].jsx"),
            (glob("app/[r-t]/*"), "app/s/page.tsx"),
            (names("rare", glob="**/[slug]/*.tsx"), "app/[slug]/page.tsx"),
        ],
    )


async def test_a_link_to_a_file_is_found_and_one_to_a_folder_is_named(search, bench):
    bench.put("shared/lib.rb", "rare")
    (bench.root / "src/links").mkdir()
    links = {"links/one.rb": "../../shared/lib.rb", "out": "../shared", "loop": "loop"}
    for name, target in links.items():
        (bench.root / "src" / name).symlink_to(target)
    note = "[Skipped unless you name them; links to folders: src/out]"
    await assert_outputs(
        bench,
        [
            (glob("*.rb"), "shared/lib.rb\nsrc/links/one.rb"),
            (names("rare"), "shared/lib.rb"),
            (names("rare", path="src"), f"src/links/one.rb\n{note}"),
            (names("rare", path="src/out"), "shared/lib.rb"),
            (glob("src/out/*.rb"), "shared/lib.rb"),
        ],
    )


async def test_grep_offers_only_its_own_arguments(bench):
    await bench.run(says("OK."))
    body = str(bench.server.requests[0].body)
    assert "files_only" in body
    assert "ignore_case" not in body
