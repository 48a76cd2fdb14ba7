"""What a summary must never lose, as a fold over the log. No model has a hand in it."""

from dataclasses import dataclass, field
from typing import Final

from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.entries import LogEntry, ToolFinished, ToolStarted
from pilothouse.core.protocol.questions import Answer, Question
from pilothouse.core.protocol.tool_traits import traits_of

_FAILING_KEPT: Final = 30


@dataclass
class SessionFacts:
    """In each of these the newest comes last."""

    read: dict[str, None] = field(default_factory=dict)
    changed: dict[str, None] = field(default_factory=dict)
    decisions: dict[int, str] = field(default_factory=dict)
    commits: list[str] = field(default_factory=list)
    failing: dict[str, tuple[int, str]] = field(default_factory=dict)
    """For each command, the id and the end of its last result."""
    turns: list[int] = field(default_factory=list)
    task_ended: int = 0
    cut_off: bool = False
    """The last call that began never ended by itself."""
    _started: dict[str, ToolStarted] = field(default_factory=dict)
    _question: Question | None = None

    def apply(self, entry: LogEntry) -> None:
        match entry.type:
            case "user_message" if not entry.queued:
                self.turns.append(entry.id)
            case "tool_started":
                self._started[entry.call_id] = entry
            case "tool_finished" if start := self._started.pop(entry.call_id, None):
                self._finished(start, entry)
            case "task_moved" if entry.state in ("done", "failed", "skipped", "waived"):
                self.task_ended = entry.id
                for path in entry.files or ():
                    _touch(self.changed, path)
            case "committed":
                self.commits.append(f"{entry.commit} {entry.subject}")
            case "decided":
                by = "" if entry.by == "person" else " (the recommendation was taken)"
                self.decisions[entry.id] = f"{entry.question} → {entry.answer}{by}"
            case "question_asked":
                self._question = entry.question
            case "question_closed" if entry.answer and self._question:
                self._answered(entry.id, self._question, entry.answer)

    def _finished(self, start: ToolStarted, end: ToolFinished) -> None:
        given = start.arguments if isinstance(start.arguments, dict) else {}
        if end.outcome in ("ok", "failed", "interrupted"):
            self.cut_off = end.outcome == "interrupted"
        if end.change:
            _touch(self.changed, end.change.path)
        elif traits_of(end.name).file_use == "read" and end.ok:
            _touch(self.read, str(given.get("path")))
        elif (
            traits_of(end.name).runs_command
            and end.outcome in ("ok", "failed")
            and "command" in given
        ):
            self.failing.pop(command := str(given["command"]), None)
            if not end.ok:
                self.failing[command] = end.id, end.output[-400:]
            if len(self.failing) > _FAILING_KEPT:
                del self.failing[next(iter(self.failing))]

    def _answered(self, id: int, question: Question, answer: Answer) -> None:
        comments = [f"{task}: {text}" for task, text in answer.comments.items()]
        said = " ".join(filter(None, [answer.text, *comments]))
        if question.kind == "tool" and answer.choice == "refuse":
            refused = f"The person refused {question.name} {one_line(question.subject, 200)}."
            self.decisions[id] = f"{refused} {said}".strip()
        elif said and answer.choice in ("send_back", "refuse", "retry", "go_on"):
            self.decisions[id] = f"On a {question.kind} question the person said: {said}"


def _touch(files: dict[str, None], path: str) -> None:
    files.pop(path, None)
    files[path] = None
