"""The wording of a review's start and its findings, for the workbench and the command line."""

from textwrap import indent
from typing import Final

from pilothouse.core.base.text import counted, one_line
from pilothouse.core.protocol.reviews import ReviewFinished, ReviewStarted
from pilothouse.core.session.comments import Comment, Comments
from pilothouse.core.session.places import describe_place

_LONGEST_FILE_LIST: Final = 300


def describe_start(start: ReviewStarted) -> str:
    text = f"Reviewing {counted(start.files, 'file')} in {start.title}"
    text += f", in {start.reviewers:,} parts." if start.reviewers > 1 else "."
    if start.passed_over:
        names = ", ".join(f"{path} ({reason})" for path, reason in start.passed_over.items())
        text += f" Only named, and not read: {one_line(names, _LONGEST_FILE_LIST)}"
    return text


def describe_ending(ending: ReviewFinished) -> str:
    found = counted(len(ending.findings), "finding")
    if ending.unread:
        names = one_line(", ".join(ending.unread), _LONGEST_FILE_LIST)
        return f"The review was cut short, with {found}. Not read to the end: {names}"
    return f"The review has {found}." if ending.findings else "The review found nothing to change."


def describe_findings(ending: ReviewFinished, comments: Comments) -> list[str]:
    """Returns a passage for each finding that has not been dismissed."""
    return [_describe(comments.by_id[id]) for id in ending.findings if id in comments.by_id]


def _describe(finding: Comment) -> str:
    """It starts as a compiler's message does, so that editors and terminals link to the line."""
    place = finding.place
    label = f"{finding.severity}, in removed lines" if place.side == "old" else finding.severity
    first_line, _, rest = finding.text.partition("\n")
    heading = ": ".join(filter(None, [describe_place(place), label, first_line]))
    return f"{heading}\n{indent(rest, '  ')}".rstrip()
