"""What a summary must never lose, as a fold over a session's entries. No model has a hand in it."""

from dataclasses import dataclass, field
from typing import Final, NamedTuple

from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.entries import LogEntry, ToolFinished, ToolStarted
from pilothouse.core.protocol.plans import Decided
from pilothouse.core.protocol.questions import Answer, Question
from pilothouse.core.protocol.tool_traits import traits_of

_MAX_FAILING_COMMANDS: Final = 30
_OUTPUT_TAIL_LENGTH: Final = 400
_MAX_SUBJECT_LENGTH: Final = 200
_ENDED_TASK_STATES: Final = ("done", "failed", "skipped", "waived")
_CHOICES_WITH_GUIDANCE: Final = ("send_back", "refuse", "retry", "go_on")
"""With these, an answer's text is for the model. With others it may be an amount or a plan."""


class CommandFailure(NamedTuple):
    """The last run of a command that failed."""

    entry_id: int
    output_tail: str


@dataclass
class SessionFacts:
    """The files, decisions, commits and failures of a session. In each, the newest comes last."""

    files_read: dict[str, None] = field(default_factory=dict)
    """The paths of the files that the model has read."""
    files_changed: dict[str, None] = field(default_factory=dict)
    """The paths of the files that a file tool or a plan's task has changed."""
    decisions: dict[int, str] = field(default_factory=dict)
    """Each decision in words, by the id of its entry."""
    commits: list[str] = field(default_factory=list)
    failing_commands: dict[str, CommandFailure] = field(default_factory=dict)
    """The commands whose last run failed."""
    turn_start_ids: list[int] = field(default_factory=list)
    """The ids of the messages that began a turn."""
    last_task_end_id: int = 0
    """The id of the last entry that ended a task of the plan."""
    last_call_was_interrupted: bool = False
    """The last call that ran was interrupted."""
    _running_calls: dict[str, ToolStarted] = field(default_factory=dict)
    _last_question: Question | None = None

    def apply(self, entry: LogEntry) -> None:
        match entry.type:
            case "user_message" if not entry.queued:
                self.turn_start_ids.append(entry.id)
            case "tool_started":
                self._running_calls[entry.call_id] = entry
            case "tool_finished" if entry.call_id in self._running_calls:
                self._finish_call(self._running_calls.pop(entry.call_id), entry)
            case "task_moved" if entry.state in _ENDED_TASK_STATES:
                self.last_task_end_id = entry.id
                for path in entry.files or ():
                    _make_newest(self.files_changed, path)
            case "committed":
                self.commits.append(f"{entry.commit} {entry.subject}")
            case "decided":
                self.decisions[entry.id] = _describe_decision(entry)
            case "question_asked":
                self._last_question = entry.question
            case "question_closed" if entry.answer and self._last_question:
                self._record_answer(entry.id, self._last_question, entry.answer)

    def _finish_call(self, start: ToolStarted, end: ToolFinished) -> None:
        arguments = start.arguments if isinstance(start.arguments, dict) else {}
        traits = traits_of(end.name)
        ran_to_its_end = end.outcome in ("ok", "failed")
        if ran_to_its_end:
            self.last_call_was_interrupted = False
        elif end.outcome == "interrupted":
            self.last_call_was_interrupted = True

        if end.change:
            for change in end.changes:
                _make_newest(self.files_changed, change.path)
        elif traits.file_use == "read" and end.ok:
            _make_newest(self.files_read, str(arguments.get("path")))
        elif traits.runs_command and ran_to_its_end and "command" in arguments and not end.job:
            self._record_command(str(arguments["command"]), end)

    def _record_command(self, command: str, end: ToolFinished) -> None:
        self.failing_commands.pop(command, None)
        if not end.ok:
            self.failing_commands[command] = CommandFailure(
                end.id, end.output[-_OUTPUT_TAIL_LENGTH:]
            )
        if len(self.failing_commands) > _MAX_FAILING_COMMANDS:
            oldest = next(iter(self.failing_commands))
            del self.failing_commands[oldest]

    def _record_answer(self, entry_id: int, question: Question, answer: Answer) -> None:
        comments = [f"{task}: {comment}" for task, comment in answer.comments.items()]
        text = " ".join(part for part in [answer.text, *comments] if part)
        if question.kind == "tool" and answer.choice == "refuse":
            call = f"{question.name} {one_line(question.subject, _MAX_SUBJECT_LENGTH)}"
            self.decisions[entry_id] = f"The person refused {call}. {text}".strip()
        elif text and answer.choice in _CHOICES_WITH_GUIDANCE:
            self.decisions[entry_id] = f"On a {question.kind} question the person said: {text}"


def _describe_decision(entry: Decided) -> str:
    decision = f"{entry.question} → {entry.answer}"
    if entry.by == "recommendation":
        return f"{decision} (the recommendation was taken)"
    return decision


def _make_newest(paths: dict[str, None], path: str) -> None:
    paths.pop(path, None)
    paths[path] = None
