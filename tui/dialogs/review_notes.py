"""What the person has noted on a draft plan, before they answer."""

from dataclasses import dataclass, field

from pilothouse.core.protocol.questions import Start


@dataclass
class ReviewNotes:
    """Comments on tasks, and options for the start. They outlast an edit or a critique."""

    comments: dict[str, str] = field(default_factory=dict)
    """By the task's id."""
    start: Start = field(default_factory=Start)
    question: int | None = None
    """The id of the question that they were last shown with."""
    edited_texts: dict[int, str] = field(default_factory=dict)
    """What the person made of each version. If that was no valid plan, they go on from it."""
