"""Writes the summary that takes the place of the older history, within a budget of tokens.

All of it is built afresh from the session's state each time, so nothing fades from one compaction
to the next. The exception is the account, "The work so far", which a model writes.

Sections are filled in order of importance, and each takes up to a share of what those before it
have left. They are shown in another order, that of `_Title`. Whatever is cut short names the id by
which the model can recall the whole.
"""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Final, NamedTuple

from pilothouse.core.base.text import clip, one_line
from pilothouse.core.messages.tokens import characters_that_fit, text_tokens
from pilothouse.core.plans.outline import next_move, outline
from pilothouse.core.prompts.loader import note, prompt
from pilothouse.core.session.history import HistoryItem
from pilothouse.core.session.state import State

ACCOUNT_SHARE: Final = 0.25
"""The share of a summary's budget that the model is asked to fill with its account."""

_CLIP_NOTE_TOKENS: Final = 25
"""Kept free in a text that is cut, for the notes that say so."""
_LIST_HEADING_TOKENS: Final = 12
"""Kept free in a list, for its title and the count of older lines."""
_LINE_OVERCOUNT_TOKENS: Final = 3
"""`text_tokens` adds the framing of a whole message, most of which a line does not need."""
_TOKENS_PER_ID: Final = 2
_MIN_IDS_LISTED: Final = 3

# How many characters are shown of each thing in a list.
_JOB_LENGTH: Final = 120
_DECISION_LENGTH: Final = 600
_COMMAND_LENGTH: Final = 150
_OUTPUT_LENGTH: Final = 240


class _Title(StrEnum):
    """The sections of a summary, in the order in which they are shown."""

    FIRST_MESSAGE = "The person's first message"
    LATER_MESSAGES = "Their later messages"
    DECISIONS = "Decisions"
    ACCOUNT = "The work so far"
    FILES_READ = "Files that you read"
    FILES_CHANGED = "Files that you changed"
    COMMITS = "Commits"
    FAILING_COMMANDS = "Commands that failed when last run"
    JOBS = "Running jobs"
    PLAN = "Plan"
    MODE = "Mode"


# The share that each section may take of the tokens that are left when its turn comes.
_WORKING_SHARES: Final = {
    _Title.PLAN: 0.45,
    _Title.FIRST_MESSAGE: 0.8,
    _Title.JOBS: 0.1,
    _Title.DECISIONS: 0.25,
    _Title.LATER_MESSAGES: 0.6,
    _Title.FAILING_COMMANDS: 0.25,
    _Title.FILES_CHANGED: 0.2,
    _Title.COMMITS: 0.1,
    _Title.FILES_READ: 0.12,
    _Title.ACCOUNT: 0.95,
}
_PLANNING_SHARES: Final = _WORKING_SHARES | {
    _Title.DECISIONS: 0.35,
    _Title.FAILING_COMMANDS: 0.1,
    _Title.FILES_READ: 0.3,
}


class _Message(NamedTuple):
    """One of the person's messages, with the id of its entry."""

    entry_id: int
    text: str


class _Sections:
    """A summary that is being filled, and the tokens that are left for it."""

    def __init__(self, tokens: int, shares: dict[_Title, float]) -> None:
        self._tokens_left = tokens
        self._shares = shares
        self._texts: dict[_Title, str] = {}

    def allowance(self, title: _Title) -> float:
        """Returns the tokens that a section may take if it is added now."""
        return self._tokens_left * self._shares[title]

    def add(self, title: _Title, text: str) -> None:
        """Adds a section whatever its size. An empty one is left out."""
        if text:
            self._texts[title] = text
            self._tokens_left -= text_tokens(title + text)

    def add_clipped(self, title: _Title, text: str, recall_id: int | None = None) -> None:
        """Adds a text, without its middle if it is too long. `recall_id` has the whole."""
        tokens = int(max(0, self.allowance(title)))
        if text_tokens(text) > tokens:
            text = clip(text, characters_that_fit(text, max(0, tokens - _CLIP_NOTE_TOKENS)))
            if recall_id is not None:
                text += f"\n[Whole: recall id {recall_id}]"
        self.add(title, text)

    def add_newest(self, title: _Title, lines: Iterable[str], separator: str = "\n") -> None:
        """Adds as many of the last lines as fit, after a count of the rest."""
        tokens_left = self.allowance(title) - _LIST_HEADING_TOKENS
        older = list(lines)
        kept = []
        while older:
            tokens_left -= text_tokens(older[-1]) - _LINE_OVERCOUNT_TOKENS
            if tokens_left < 0:
                break
            kept.append(older.pop())
        if older and kept:
            kept.append(f"[{len(older):,} older]")
        self.add(title, separator.join(reversed(kept)))

    def render(self) -> str:
        titles = [title for title in _Title if title in self._texts]
        return "\n\n".join(f"## {title}\n{self._texts[title]}" for title in titles)


def write_summary(state: State, kept: Sequence[HistoryItem], account: str, tokens: int) -> str:
    """Returns the summary of all that came before the items in `kept`, in about `tokens`."""
    is_planning = state.mode == "plan" or state.plan_state.draft is not None
    shares = _PLANNING_SHARES if is_planning else _WORKING_SHARES
    frame_tokens = text_tokens(note("compacted", body=""))
    sections = _Sections(tokens - frame_tokens, shares)
    messages = _messages_before(state, kept)

    if state.mode != "agent":
        sections.add(_Title.MODE, prompt(f"notes/mode_{state.mode}"))
    _add_plan(sections, state)
    if messages:
        sections.add_clipped(_Title.FIRST_MESSAGE, messages[0].text, messages[0].entry_id)
    sections.add_newest(_Title.JOBS, _job_lines(state))
    sections.add_newest(_Title.DECISIONS, _decision_lines(state))
    later_messages = _quote_messages(messages[1:], sections.allowance(_Title.LATER_MESSAGES))
    sections.add(_Title.LATER_MESSAGES, later_messages)
    sections.add_newest(_Title.FAILING_COMMANDS, _failure_lines(state))
    sections.add_newest(_Title.FILES_CHANGED, state.facts.files_changed, ", ")
    sections.add_newest(_Title.COMMITS, (f"- {commit}" for commit in state.facts.commits))
    sections.add_newest(_Title.FILES_READ, state.facts.files_read, ", ")
    sections.add_clipped(_Title.ACCOUNT, account)
    return note("compacted", body=sections.render())


def _messages_before(state: State, kept: Sequence[HistoryItem]) -> list[_Message]:
    first_kept_id = kept[0].entry_id if kept else state.last_id + 1
    return [
        _Message(entry_id, text)
        for entry_id, text in state.user_messages.items()
        if entry_id < first_kept_id
    ]


def _add_plan(sections: _Sections, state: State) -> None:
    plan_state = state.plan_state
    text = outline(plan_state)
    if not text:
        return
    if plan_state.active:
        text = f"{next_move(plan_state)}\n{text}"
    plan_entry = plan_state.draft or plan_state.approved
    sections.add_clipped(_Title.PLAN, text, plan_entry.id if plan_entry else None)


def _job_lines(state: State) -> list[str]:
    return [
        f"- job {job_id}: {one_line(command, _JOB_LENGTH)}"
        for job_id, command in state.running_jobs.items()
    ]


def _decision_lines(state: State) -> list[str]:
    return [
        f"- {one_line(text, _DECISION_LENGTH)} (id {entry_id})"
        for entry_id, text in state.facts.decisions.items()
    ]


def _failure_lines(state: State) -> list[str]:
    lines = []
    for command, (entry_id, output) in state.facts.failing_commands.items():
        output_end = one_line(output[-_OUTPUT_LENGTH:], _OUTPUT_LENGTH)
        lines.append(f"- `{one_line(command, _COMMAND_LENGTH)}` (id {entry_id}): {output_end}")
    return lines


def _quote_messages(messages: list[_Message], tokens: float) -> str:
    """Returns the newest messages that fit, word for word and each once, and the others' ids."""
    # A tenth of the tokens is for the ids.
    tokens_left = tokens * 0.9
    max_ids = max(_MIN_IDS_LISTED, int(tokens * 0.1 / _TOKENS_PER_ID))
    blocks = []  # Newest first, as are the ids.
    left_out_ids = []
    seen = set()
    for message in reversed(messages):
        if message.text in seen:
            continue
        seen.add(message.text)
        size = text_tokens(message.text)
        if size <= tokens_left:
            blocks.append(message.text)
            tokens_left -= size
        else:
            left_out_ids.append(message.entry_id)
    if left_out_ids:
        listed = ", ".join(map(str, reversed(left_out_ids[:max_ids])))
        blocks.append(f"[{len(left_out_ids):,} more; recall them by id: {listed}]")
    return "\n---\n".join(reversed(blocks))
