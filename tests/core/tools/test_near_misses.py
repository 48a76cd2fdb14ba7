"""A path that is not quite a file's: a folder, the wrong folder, an odd space, a range of lines."""

from support.script import call, calls, says


async def test_read_lists_a_folder_and_finds_what_was_meant(bench):
    bench.put("tests/unit/a.py")
    bench.put("node_modules/a.py")
    bench.put("my\u00a0notes/9.41\u202fAM.txt", "found\n")
    bench.put("Ann\u2019s.txt")
    paths = ["tests", "tests/a.py", "src/a.py", "my notes/9.41 AM.txt", "Ann's.txt"]
    run = await bench.use(*(call("read", path=path) for path in paths))
    assert "unit/" in run.outputs[0]
    assert "Did you mean tests/unit/a.py?" in run.outputs[1]
    assert "Did you mean tests/unit/a.py?" in run.outputs[2]
    assert "found" in run.outputs[3]
    assert "U+2019" in run.outputs[4]


async def test_a_mention_with_lines_attaches_those_and_only_those_count_as_seen(bench):
    bench.put("a b.py", "first\nsecond\n")
    bench.put("a.py", "".join(f"row{number}.\n" for number in range(1, 31)))
    prompt = 'See @a.py:10-12, @a.py#L20-L21 and @"a b.py":2, but not @a.py:99.'
    run = await bench.run(calls(call("write", path="a.py", content="")), says("OK."), prompt=prompt)
    attached = run.of("user_message")[0].attached
    assert [number for number in range(31) if f"row{number}." in attached] == [10, 11, 12, 20, 21]
    assert "second" in attached
    assert "first" not in attached
    assert "Unread lines: 1-9, 13-19, 22-30" in run.outputs[0]
    assert any("only 30 lines" in notice.text for notice in run.of("notice"))
