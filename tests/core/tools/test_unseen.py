"""`write` replaces only what the model has seen, and no remark stands in for a file's text."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pilothouse.core.protocol.commands import Compact, Rewind, Undo
from pilothouse.core.protocol.entries import AssistantMessage, Compacted, Sighting, ToolFinished
from pilothouse.core.session.seen_files import SeenFiles
from pilothouse.core.system.elisions import find_elision
from pilothouse.core.system.paging import unseen_after_change
from support.script import bash, call, calls, child, delegate, says, words, write

TEN_LINES = "".join(f"line {number}\n" for number in range(1, 11))
REPLACE = write("a", "mine\n")
DONE = says("OK.")


def read(**page):
    return call("read", path="a", **page)


def edit(old, new):
    return call("edit", path="a", old=old, new=new)


async def try_to_replace(bench, *steps, **given):
    """Makes each call in a step of its own, then writes over `a`. Returns what that gave."""
    run = await bench.run(*map(calls, steps), calls(REPLACE), DONE, **given)
    return outcome_of_write(bench, run)


def outcome_of_write(bench, session):
    was_replaced = (bench.root / "a").read_text() == "mine\n"
    assert was_replaced == (session.outcomes[-1] == "ok")
    return "replaced" if was_replaced else session.outputs[-1]


@pytest.mark.parametrize(
    ("steps", "outcome"),
    [
        ([], "(10 lines) is not in this conversation"),
        ([read()], "replaced"),
        ([read(limit=2)], "Unread lines: 3-10. Read them first, from offset 3"),
        ([read(offset=4, limit=2), read(offset=10)], "Unread lines: 1-3, 6-9."),
        ([read(offset=5), read(limit=6)], "replaced"),
        ([edit("line 2", "two")], "not in this conversation"),
        ([read(), edit("line 2", "two")], "replaced"),
        ([read(limit=5), edit("line 2", "two\nmore")], "Unread lines: 7-11."),
        ([read(limit=5), edit("line 2", "two\nmore"), read(offset=7)], "replaced"),
        ([read(limit=5), bash("echo 11 >> a"), read(offset=6)], "Unread lines: 1-5."),
        ([read(), bash("echo 11 >> a")], "has changed since you read it"),
        ([bash("cat a")], "replaced"),
        ([bash("cat a | head -9")], "not in this conversation"),
        ([bash("cat a > /dev/null")], "not in this conversation"),
        ([call("grep", pattern="line 1")], "not in this conversation"),
        ([bash("mv a b"), bash("mv b a")], "not in this conversation"),
        ([bash("mv a b"), bash("seq 3 > a")], "replaced"),
    ],
)
async def test_a_write_needs_every_line_of_the_file_as_it_is_now(bench, steps, outcome):
    bench.put("a", TEN_LINES)
    assert outcome in await try_to_replace(bench, *steps)


@pytest.mark.parametrize(
    ("text", "step", "outcome"),
    [
        (f"one\n{'x' * 3000}\n", read(), "Unread lines: 2. Some are too long"),
        (f"one\n{'x' * 3000}\n", bash("cat a"), "replaced"),
        (TEN_LINES * 1000, bash("cat a"), "not in this conversation"),
        (TEN_LINES * 1000, read(), "Unread lines: "),
        ("one\r\ntwo\r\n", bash("cat a"), "replaced"),
        ("", bash("true"), "replaced"),
    ],
    ids=["long line", "long line by cat", "cut cat", "cut read", "CRLF by cat", "empty"],
)
async def test_what_was_cut_was_not_seen(bench, text, step, outcome):
    bench.put("a", text)
    assert outcome in await try_to_replace(bench, step)


async def test_an_outline_is_not_the_file(bench):
    text = "".join(f"def f{number}():\n    pass\n" for number in range(1500))
    path = bench.put("a.py", text)
    run = await bench.run(calls(call("read", path="a.py")), calls(write("a.py")), DONE)
    assert run.outcomes == ["ok", "failed"]
    assert path.read_text() == text


@pytest.mark.parametrize(("repeats", "outcome"), [(1, "replaced"), (1000, "Unread lines: ")])
async def test_a_mention_counts_as_far_as_it_was_attached(bench, repeats, outcome):
    bench.put("a", TEN_LINES * repeats)
    assert outcome in await try_to_replace(bench, prompt="Rewrite @a.")


async def test_a_read_in_the_same_batch_comes_too_late(bench):
    bench.put("a", TEN_LINES)
    run = await bench.run(calls(read(), REPLACE), calls(REPLACE), DONE)
    assert run.outcomes == ["ok", "failed", "ok"]
    assert "before you had seen the result" in run.outputs[1]


async def test_what_a_sub_agent_read_the_parent_has_not_seen(bench):
    bench.put("a", TEN_LINES)
    bench.server.child("do look", calls(read()), says("Ten lines."))
    assert "not in this conversation" in await try_to_replace(bench, delegate(child("look")))


async def test_a_summary_drops_what_was_read_but_not_what_was_created(bench):
    bench.put("a", TEN_LINES)
    first = calls(read(), write("b"), text=words(2000))
    script = first, DONE, calls(write("b", "again"), REPLACE), DONE
    async with bench.open(*script) as session:
        await session.turn()
        session.send(Compact(keep=0))
        await session.until("compacted")
        await session.until("result")
        await session.turn()
    assert session.outcomes[-2] == "ok"
    assert "not in this conversation" in outcome_of_write(bench, session)


def test_masking_drops_only_the_pages_that_it_masks():
    seen = SeenFiles()
    for id, unseen in ((1, (6, 10)), (2, (1, 5))):
        sightings = {"a": Sighting(how="shown", unseen=(unseen,))}
        result = {"name": "read", "ok": True, "outcome": "ok", "output": "", "seen": {"a": "same"}}
        seen.apply(ToolFinished(id=id, call_id=f"call {id}", sightings=sightings, **result))
    seen.apply(AssistantMessage.model_construct(id=3))
    assert seen.unseen_lines("a") == ()
    seen.apply(Compacted.model_construct(id=4, method="mask", masked=("call 1",)))
    assert seen.unseen_lines("a") == ((1, 5),)


async def test_a_rewind_takes_back_what_was_read(bench):
    bench.put("a", TEN_LINES)
    async with bench.open(calls(read()), DONE, calls(REPLACE), DONE) as session:
        await session.turn()
        turn = session.of("turn_started")[0].id
        session.send(Rewind(turn=turn, files=False, conversation=True))
        await session.answer("restore")
        await session.until("reset")
        await session.turn()
    assert "not in this conversation" in outcome_of_write(bench, session)


async def test_an_undo_makes_the_file_one_to_read_again(bench):
    bench.put("a", TEN_LINES)
    script = calls(read()), calls(write("a")), DONE, calls(REPLACE), DONE
    async with bench.open(*script) as session:
        await session.turn()
        session.send(Undo())
        await session.answer("restore")
        await session.until("files_restored")
        await session.turn()
    assert "has changed" in outcome_of_write(bench, session)


@pytest.mark.parametrize(("is_old_log", "outcome"), [(False, "replaced"), (True, "Read all of it")])
async def test_a_resumed_session_knows_what_its_log_can_vouch_for(bench, is_old_log, outcome):
    bench.put("a", TEN_LINES)
    await bench.use(read())
    if is_old_log:
        entries = [json.loads(line) for line in bench.log.read_text().splitlines()]
        for entry in entries:
            entry.pop("sightings", None)
        bench.log.write_text("".join(f"{json.dumps(entry)}\n" for entry in entries))
    assert outcome in await try_to_replace(bench, resume=bench.log.parent.name)


@given(st.data())
def test_no_unseen_line_becomes_seen_by_an_edit(data):
    old = [f"old {number}" for number in range(data.draw(st.integers(1, 9)))]
    unseen = sorted(data.draw(st.sets(st.integers(1, len(old)))))
    start = data.draw(st.integers(0, len(old)))
    end = data.draw(st.integers(start, len(old)))
    new = old[:start] + ["new"] * data.draw(st.integers(0, 3)) + old[end:]
    ranges = unseen_after_change(tuple((line, line) for line in unseen), old, new)
    still_unseen = {new[line - 1] for first, last in ranges for line in range(first, last + 1)}
    assert still_unseen - {"new"} == {old[line - 1] for line in unseen} & set(new)


CODE = "import os\n\ndef first():\n    return 1\n\ndef second():\n    return os.name\n"


@pytest.mark.parametrize(
    "remark",
    [
        "# rest unchanged",
        "# ... rest of the file remains the same ...",
        "# (Rest of file unchanged)",
        "# Remaining functions stay as before.",
        "# The rest of the code goes here",
        "// ... existing code ...",
        "// …",
        "/* other methods omitted for brevity */",
        "class A { /* ... existing methods ... */ }",
        "{/* keep existing code */}",
        "<!-- existing content -->",
        "-- same as before",
        "[... unchanged ...]",
        "... rest of the document ...",
    ],
)
def test_a_remark_in_place_of_lines_is_an_elision(remark):
    assert find_elision(CODE, f"import os\n\ndef first():\n    return 2\n{remark}\n") == remark


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (f"# rest unchanged\n{CODE}", "# rest unchanged\nimport os\n"),
        (CODE, f"{CODE.replace('1', '2')}# rest unchanged\n"),
        (CODE, CODE.replace("return 1", "return 2  # unchanged")),
        (CODE, 'HINT = "Never write # rest unchanged in a file, please"\n'),
        (CODE, "def first(): ...\n\ndef second():\n    ...\n"),
        (CODE, "# Leave the other rows unchanged when the key is missing.\n"),
        (CODE, "# Other helper functions\n"),
        (CODE, "# Wait for the rest...\n"),
        (CODE, "const all = {\n  ...rest,\n  ...existing\n}\n"),
    ],
)
def test_the_same_words_with_nothing_dropped_for_them_are_not(old, new):
    assert find_elision(old, new) is None


@pytest.mark.parametrize(
    "change",
    [
        write("a", "import sys\n# rest unchanged\n"),
        edit(CODE, CODE.replace("    return os.name", "    # ... existing code ...")),
    ],
)
async def test_an_elision_is_refused_even_in_a_file_that_was_read(bench, change):
    path = bench.put("a", CODE)
    run = await bench.run(calls(read()), calls(change), DONE)
    assert "Give all of the text" in run.outputs[1]
    assert path.read_text() == CODE
