from hypothesis import given
from hypothesis import strategies as st

from pilothouse.core.lint.findings import (
    LintFinding,
    Version,
    new_findings,
    read_eslint,
    read_github,
    read_lines,
)


def linted(*lines):
    """A linter that complains of each line with `bad` in it, and names a line in its message."""
    numbered = enumerate(lines, 1)
    findings = [LintFinding("a", n, f"bad, see line {n}") for n, line in numbered if "bad" in line]
    return Version("\n".join(lines), findings)


def new_lines(before, after):
    return [each.line for each in new_findings(linted(*before.split()), linted(*after.split()))]


@given(st.permutations(["bad1", "a", "bad2", "b", "bad2", "c", "new", "lines"]))
def test_no_order_of_the_old_lines_has_a_new_finding(lines):
    assert new_lines("bad1 a bad2 b bad2 c", " ".join(lines)) == []


def test_an_edited_line_keeps_its_finding_but_a_second_one_is_new():
    assert new_lines("a bad b", "top a bad_edited b") == []
    assert new_lines("a b bad c", "bad a b bad c") == [1]


def test_mending_one_finding_does_not_hide_the_same_fault_elsewhere():
    assert new_lines("bad1 a b c", "good a b c bad2") == [5]


def test_each_format_is_read_among_other_output():
    lines = "# shop\nvet: ./a b.go:2:12: undefined: x\na.py:3: [F821] x: y\nFound 2 errors.\n"
    assert read_lines(lines) == [("./a b.go", 2, "undefined: x"), ("a.py", 3, "[F821] x: y")]
    github = "lint ---\n::error title=parse,file=/p/a.js,line=2,endLine=2,col=1::expected `::`\n"
    assert read_github(github) == [("/p/a.js", 2, "expected `::` [parse]")]
    messages = '[{"ruleId":"r","message":"Bad.","line":4},{"ruleId":null,"message":"Ignored."}]'
    eslint = f'(node:1) Warning\n[{{"filePath":"/p/a.js","messages":{messages}}}]\n'
    assert read_eslint(eslint) == [("/p/a.js", 4, "Bad. [r]")]
