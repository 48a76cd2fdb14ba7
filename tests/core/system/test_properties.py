"""What holds for any input to encodings, edits, diffs and captured output."""

import re
from contextlib import suppress

from hypothesis import assume, given
from hypothesis import strategies as st

from pilothouse.core.base.encoding import decode_text
from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import as_displayed, printable
from pilothouse.core.system.capture import Capture
from pilothouse.core.system.diffs import describe_change
from pilothouse.core.system.edit_match import replace

BYTE_ORDER_MARKS = st.sampled_from([b"", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"])
LINES = st.lists(st.sampled_from("abcdefg"), max_size=25)
TERMINAL_OUTPUT = st.text("ab\r\n\b\x1b[]0;2mKG\x07\x9b\u202e", max_size=30)


@given(BYTE_ORDER_MARKS, st.binary(max_size=40))
def test_any_text_file_is_saved_as_its_own_bytes_or_not_at_all(mark, data):
    decoded = decode_text(mark + data)
    assume(decoded)
    text, encoding = decoded
    with suppress(ToolError):
        assert encoding.encode_change(text, text) == mark + data


@given(st.text("ab\r\n\t", max_size=20), st.text("ab\r\n\t", max_size=20), st.text("c\n"))
def test_an_edit_leaves_all_around_it(before, after, new):
    edited, count = replace(f"{before}<\r\n>{after}", "<\n>", new, everywhere=False)
    assert edited == before + new.replace("\n", "\r\n") + after
    assert count == 1


@given(st.text("ab\n", max_size=12), st.text("ab\n", min_size=1, max_size=3))
def test_an_edit_goes_ahead_only_on_exactly_one_match(text, old):
    matches = sum(text.startswith(old, start) for start in range(len(text)))
    try:
        assert replace(text, old, "X", everywhere=False)[0] == text.replace(old, "X")
    except ToolError:
        assert matches != 1
    else:
        assert matches == 1


def apply_diff(diff, old):
    result = []
    position = 0
    for row in diff.splitlines():
        if hunk := re.match(r"@@ -(\d+)(,0)?", row):
            # A hunk with no old lines names the line before it, not its own first line.
            start = int(hunk[1]) if hunk[2] else int(hunk[1]) - 1
            result += old[position:start]
            position = start
            continue
        if not row.startswith("+"):
            assert old[position] == row[1:]
            position += 1
        if not row.startswith("-"):
            result.append(row[1:])
    return result + old[position:]


@given(LINES, LINES)
def test_a_diff_applied_to_the_old_lines_gives_the_new(old, new):
    diff = describe_change("a", "\n".join(old), "\n".join(new)).diff
    assert apply_diff(diff, old) == new


@given(st.lists(st.text("abc\n", max_size=30), max_size=8))
def test_any_chunking_of_output_is_captured_whole(tmp_path_factory, chunks):
    folder = tmp_path_factory.mktemp("outputs")
    whole = "".join(chunks)
    capture = Capture(40, folder, None)
    for chunk in chunks:
        capture.feed(chunk.encode())
    capture.close()
    if len(whole) <= 40:
        assert capture.text() == whole.rstrip()
        assert not list(folder.iterdir())
    else:
        assert [path.read_text() for path in folder.iterdir()] == [whole]


@given(TERMINAL_OUTPUT)
def test_no_control_code_survives_except_colour(output):
    assert not re.search("[\x1b\r\b\x07\x9b\u202e]", printable(output))
    shown = re.sub(r"\x1b\[[0-9;:]*m", "", as_displayed(output, colour=True))
    assert shown == as_displayed(output)
    assert not re.search("[\x1b\r\b\x07\x9b]", shown)
