"""Reading a patch, and finding the places of its hunks."""

import difflib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pilothouse.core.base.errors import ToolError
from pilothouse.core.protocol.patches import parse_patch
from pilothouse.core.system.edit_match import replace
from pilothouse.core.system.hunks import apply_hunks

TWINS = "class A:\n  def f():\n    x\nclass B:\n  def f():\n    x\n"


def patched(text, body):
    (section,) = parse_patch(f"*** Begin Patch\n*** Update File: f\n{body}\n*** End Patch\n")
    return apply_hunks(text, section.hunks)


@pytest.mark.parametrize(
    ("text", "body", "result"),
    [
        ("a\n\nb\n", " a\n\n-b\n+c\n", "a\n\nc\n"),
        ("a\r\nb", "@@\n-b\n+c\n+d", "a\r\nc\r\nd"),
        ("a\nb\nc\r\n", "@@ -9,1 +9,1 @@\n-c\n+d", "a\nb\nd\r\n"),
        ("a\u00a0b  \nc\n", "@@\n a b\n-c", "a\u00a0b  \n"),
        ("x\ny\nx\n", "@@\n-x\n+z\n*** End of File", "x\ny\nz\n"),
        ("x\nx\n", "@@\n-x\n+1\n@@\n-x\n+2", "1\n2\n"),
        ("a\nb\n", "@@\n-b\n+2\n@@\n-a\n+1", "1\n2\n"),
        ("a\nb\n", "@@ a\n+1\n@@\n+2", "a\n1\nb\n2\n"),
        ("a\n", "@@ not there\n-a\n+b", "b\n"),
        ("", "@@\n+a", "a\n"),
        ("def fg():\nx\ndef f():\nx\n", "@@ def f\n-x", "def fg():\nx\ndef f():\n"),
        (TWINS, "@@ class B:\n@@ def f\n-    x\n+    y", TWINS[:-2] + "y\n"),
        (TWINS, "@@ class A\n-    x\n+    y", TWINS.replace("x", "y", 1)),
    ],
)
def test_a_hunk_changes_its_own_lines_and_no_others(text, body, result):
    assert patched(text, body) == result


@pytest.mark.parametrize(
    ("text", "body", "message"),
    [
        (TWINS, "@@\n-    x", "fits in 2 places, at lines 3, 6"),
        (TWINS, "@@ def f():\n-    x", "fits in 2 places"),
        ("\tpass\n", "@@\n-    pass", "indents with tabs"),
        ("it\u2019s here\n", "@@\n-it's here", "U[+]2019"),
        ("a\nb\n", "@@\n a\n-b\n@@\n-b", "overlaps"),
        ("a\nb\n", "@@\n-a\n*** End of File", "Hunk 1 was not found"),
        ("a\n", "@@ missing\n+b", "Hunk 1 was not found"),
        ("a\n", "@@\na", "line 4 of the patch is `a`"),
        ("a\n", "@@", "No change follows"),
        ("a\n", "-a\n*** Add File: g\nb", "must start with [+]"),
    ],
)
def test_a_hunk_in_doubt_is_refused_with_the_reason(text, body, message):
    with pytest.raises(ToolError, match=message):
        patched(text, body)


def test_a_patch_that_was_cut_off_is_refused():
    with pytest.raises(ToolError, match="cut off"):
        parse_patch("*** Begin Patch\n*** Add File: f\n+half")


LINES = st.lists(st.sampled_from(["a", "b", "c", "", " d", "+e", "@@"]), min_size=1, max_size=25)


@given(LINES, LINES)
def test_a_diff_gives_the_new_text_or_is_refused_as_ambiguous(old, new):
    rows = list(difflib.unified_diff(old, [*new, "last"], lineterm=""))[2:]
    try:
        result = patched("\n".join([*old, ""]), "\n".join(rows))
    except ToolError as error:
        result = str(error)
    assert result == "\n".join([*new, "last", ""]) or "fits in" in result


@pytest.mark.parametrize(
    ("text", "old", "new", "result"),
    [
        ("x = '5\u00a0kg' # a", "x = '5 kg' #", "y = '5 kg' ##", "y = '5\u00a0kg' ## a"),
        ("a\u202fb\r\nc\r\n", "a b\nc", "a b\nd", "a\u202fb\r\nd\r\n"),
        ("a b c", "a\u00a0b", "a\u00a0x", "a x c"),
        ("a\u00a0b a b", "a\u00a0b", "a b", "a b a b"),
    ],
)
def test_an_edit_matches_any_kind_of_space_and_keeps_the_files_own(text, old, new, result):
    assert replace(text, old, new, everywhere=False) == (result, 1)


def test_an_edit_that_misses_names_the_invisible_character():
    with pytest.raises(ToolError, match=r"U\+200B \(zero width space\)"):
        replace("total\u200b = 1\n", "total = 1", "", everywhere=False)
