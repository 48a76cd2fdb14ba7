"""The words of slash commands that the workbench and editors share."""

import pytest

from pilothouse.tui.commands.parsing import parse_implement


@pytest.mark.parametrize(
    ("words", "file"), [("", ""), ("a.md", "a.md"), ("@a.md", "a.md"), ('@"a b.md" ', "a b.md")]
)
def test_a_plan_file_may_be_named_as_completion_writes_it(words, file):
    assert parse_implement(words).file == file
