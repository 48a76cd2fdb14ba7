import os

import pytest

from pilothouse.core.protocol.commands import Submit
from pilothouse.core.protocol.questions import Answer
from support.script import bash, call, calls, says, write


def edit(old, new, **more):
    return call("edit", path="a", old=old, new=new, **more)


async def test_read_numbers_lines_and_pages(bench):
    bench.put("a", "one\r\ntwo\x0cmore\r\nthree\r\nfour")
    run = await bench.use(call("read", path="a"), call("read", path="a", offset=2, limit=2))
    assert run.outputs[0] == "1\tone\n2\ttwo\x0cmore\n3\tthree\n4\tfour"
    assert run.outputs[1].endswith("3\tthree\n[Lines 2-3 of 4. Go on with offset 4.]")


async def test_read_bounds_long_files_and_long_lines(bench):
    bench.put("many", "some words here\n" * 100_000)
    bench.put("wide", "x" * 10_000_000)
    run = await bench.use(call("read", path="many", limit=99_999), call("read", path="wide"))
    assert all(len(output) < 31_000 for output in run.outputs)
    assert "Go on with offset" in run.outputs[0]
    assert "9,998,000 more" in run.outputs[1]


async def test_a_bad_read_says_what_to_do(bench):
    cases = [
        ({"path": "reprot.py"}, "Did you mean report.py?"),
        ({"path": "pipe"}, "not a file"),
        ({"path": "program"}, "binary"),
        ({"path": "report.py", "offset": 9}, "only 1 line"),
        ({"path": "report.py", "limit": "many"}, "limit: Input should be a valid integer"),
        ({"file": "report.py"}, "read(path, offset?, limit?)"),
    ]
    bench.put("report.py")
    bench.put("program", b"\x7fELF\0\0")
    os.mkfifo(bench.root / "pipe")
    run = await bench.use(*(call("read", **arguments) for arguments, _ in cases))
    assert set(run.outcomes) == {"failed"}
    for (_, hint), output in zip(cases, run.outputs, strict=True):
        assert hint in output


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\r\nb\r\nc\r\n", b"A\r\nx\r\nB\r\nc\r\n"),
        (b"\xef\xbb\xbfa\nb", b"\xef\xbb\xbfA\nx\nB"),
        (b"caf\xe9 \x81\na\nb\n", b"caf\xe9 \x81\nA\nx\nB\n"),
        (b"\xc3\xa9\xff\r\na\nb\r\n", b"\xc3\xa9\xff\r\nA\nx\nB\r\n"),
        ("\ufeffa\r\nb".encode("utf-16-le"), "\ufeffA\r\nx\r\nB".encode("utf-16-le")),
    ],
)
async def test_an_edit_changes_no_byte_outside_its_span(bench, before, after):
    path = bench.put("a", before)
    await bench.use(edit("a\nb", "A\nx\nB"))
    assert path.read_bytes() == after


async def test_a_rewrite_keeps_the_mark_and_the_line_endings(bench):
    path = bench.put("a", b"\xef\xbb\xbfold\r\n")
    await bench.use(write("a", "new\nlines\n"), prompt="Rewrite @a")
    assert path.read_bytes() == b"\xef\xbb\xbfnew\r\nlines\r\n"


async def test_a_rewrite_leaves_mixed_line_endings_as_they_were(bench):
    path = bench.put("a", b"one\r\ntwo\nthree\r\n")
    await bench.use(write("a", "one\nnew\ntwo\nthree\n"), prompt="Rewrite @a")
    assert path.read_bytes() == b"one\r\nnew\r\ntwo\nthree\r\n"


async def test_an_edit_keeps_links_and_the_mode(bench):
    target = bench.put("target", "old")
    target.chmod(0o751)
    (bench.root / "a").symlink_to("target")
    twin = bench.put("twin", "old")
    os.link(twin, bench.root / "b")
    await bench.use(edit("old", "new"), write("b", "new"), prompt="Rewrite @b")
    assert (bench.root / "a").is_symlink()
    assert target.stat().st_mode & 0o777 == 0o751
    assert (target.read_text(), twin.read_text()) == ("new", "new")
    assert sorted(path.name for path in bench.root.iterdir()) == ["a", "b", "target", "twin"]


async def test_a_miss_shows_the_nearest_lines(bench):
    bench.put("a", "def f():\n\treturn total\n")
    run = await bench.use(edit("    return total", "    return 0"))
    assert "indents with tabs" in run.outputs[0]
    assert "2\t\treturn total" in run.outputs[0]


async def test_an_ambiguous_edit_needs_all(bench):
    path = bench.put("a", "x = 1\ny = 1\n")
    script = calls(edit("1", "2")), calls(edit("1", r"\1", all=True)), says("OK.")
    run = await bench.run(*script)
    assert "2 places" in run.outputs[0]
    assert "2\ty = 1" in run.outputs[0]
    assert path.read_text() == "x = \\1\ny = \\1\n"
    change = run.of("tool_finished")[1].change
    assert (change.added, change.removed) == (2, 2)


async def test_write_refuses_a_file_that_changed_since_it_was_read(bench):
    path = bench.put("a", "one\n")
    read = call("read", path="a")
    script = calls(read, bash("echo two >> a"), edit("one", "1"), write("a", "mine"))
    run = await bench.run(script, calls(read), calls(write("a", "mine")), says("OK."))
    assert run.outcomes == ["ok", "ok", "ok", "failed", "ok", "ok"]
    assert run.outputs[4] == "1\t1\n2\ttwo"
    assert path.read_text() == "mine"


@pytest.mark.parametrize("change", [edit("one", "1"), write("a", "1")])
async def test_what_the_person_saves_during_a_question_is_kept(bench, change):
    path = bench.put("a", "one\n")
    async with bench.open(calls(change), says("OK."), approval="ask") as session:
        session.send(Submit(text="Change @a"))
        asked = await session.until("question_asked")
        assert "-one\n+1" in asked.question.diff
        path.write_text("one\nsaved meanwhile\n")
        session.send(Answer(question=asked.id, choice="once"))
        await session.until("result")
    assert session.outcomes == ["failed"]
    assert "saved meanwhile" in path.read_text()


@pytest.mark.parametrize("path", ["../outside", "link/outside", ".git/hooks/x", ".pilothouse/c"])
async def test_a_write_outside_the_workspace_or_to_configuration_needs_a_person(bench, path):
    (bench.root / "link").symlink_to(bench.root.parent)
    run = await bench.use(write(path), attended=False)
    assert run.outcomes == ["refused"]
    assert run.result.status == "done"
    assert not (bench.root / path).exists()


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("a.py", "x = 1\ny = (2)\n", "x = 1\ny = (2\n"),
        ("a.json", "[1]", "[1,"),
        ("a.toml", "a = 1", "a = "),
        ("a.ts", "let a: number = f(1);", "let a: number = f(1;"),
        ("a.go", "package a\nfunc f() {}\n", "package a\nfunc f() {\n"),
        ("a.rs", "fn f() {}", "fn f( {}"),
    ],
)
async def test_a_new_syntax_error_is_reported_and_an_old_one_is_not(bench, name, good, bad):
    run = await bench.use(write(name, good), write(name, bad), write(name, f"{bad} "))
    assert ["syntax error" in output for output in run.outputs] == [False, True, False]


async def test_an_edit_of_a_file_that_changed_goes_ahead_and_says_so(bench):
    path = bench.put("a", "one\n")
    run = await bench.use(call("read", path="a"), bash("echo two >> a"), edit("one", "1"))
    assert "had changed" in run.outputs[2]
    assert path.read_text() == "1\ntwo\n"
