"""Writes a summary within a budget. Its ledger is built afresh from the log each time."""

from collections.abc import Iterable, Sequence
from typing import Final

from pilothouse.core.base.text import clip, one_line
from pilothouse.core.messages.tokens import fitted, text_tokens
from pilothouse.core.plans.outline import next_move, outline
from pilothouse.core.prompts.loader import note, prompt
from pilothouse.core.session.history import HistoryItem
from pilothouse.core.session.state import State

ACCOUNT_SHARE: Final = 0.25
_ORDER: Final = (
    "The person's first message",
    "Their later messages",
    "Decisions",
    "The work so far",
    "Files that you read",
    "Files that you changed",
    "Commits",
    "Commands that failed when last run",
    "Running jobs",
    "Plan",
    "Mode",
)


class _Sections:
    """Each section takes up to a share of what those before it have left."""

    def __init__(self, tokens: int) -> None:
        self.left, self.texts = tokens, dict[str, str]()

    def put(self, title: str, text: str) -> None:
        if text:
            self.texts[title] = text
            self.left -= text_tokens(title + text)

    def text(self, title: str, text: str, share: float, more: str = "") -> None:
        if text_tokens(text) > (tokens := int(max(0, self.left) * share)):
            text = clip(text, fitted(text, max(0, tokens - 25))) + more
        self.put(title, text)

    def newest(self, title: str, lines: Iterable[str], share: float, joiner: str = "\n") -> None:
        tokens, kept, every = self.left * share - 12, list[str](), list(lines)
        while every and (tokens := tokens - text_tokens(every[-1]) + 3) >= 0:
            kept.append(every.pop())
        older = [f"[{len(every):,} older]"] if every and kept else []
        self.put(title, joiner.join([*older, *reversed(kept)]))


def write_summary(state: State, kept: Sequence[HistoryItem], account: str, tokens: int) -> str:
    facts, plan_state, planning = (
        state.facts,
        state.plan_state,
        state.mode == "plan" or state.plan_state.draft,
    )
    sections = _Sections(tokens - text_tokens(note("compacted", body="")))
    sections.put("Mode", prompt(f"notes/mode_{state.mode}") if state.mode != "agent" else "")
    if plan := outline(plan_state):
        whole = plan_state.draft or plan_state.approved
        move = f"{next_move(plan_state)}\n" if plan_state.active else ""
        sections.text(
            "Plan", move + plan, 0.45, f"\n[Whole: recall id {whole.id}]" if whole else ""
        )
    first_kept = kept[0].entry if kept else state.last_id + 1
    said = [(id, text) for id, text in state.said.items() if id < first_kept]
    for id, text in said[:1]:
        sections.text("The person's first message", text, 0.8, f"\n[Whole: recall id {id}]")
    jobs = (f"- job {id}: {one_line(command, 120)}" for id, command in state.running_jobs.items())
    sections.newest("Running jobs", jobs, 0.1)
    decisions = (f"- {one_line(text, 600)} (id {id})" for id, text in facts.decisions.items())
    sections.newest("Decisions", decisions, 0.35 if planning else 0.25)
    sections.put("Their later messages", _later(said[1:], sections.left * 0.6))
    failing = (
        f"- `{one_line(command, 150)}` (id {id}): {one_line(output[-240:], 240)}"
        for command, (id, output) in facts.failing.items()
    )
    sections.newest("Commands that failed when last run", failing, 0.1 if planning else 0.25)
    sections.newest("Files that you changed", facts.changed, 0.2, ", ")
    sections.newest("Commits", (f"- {commit}" for commit in facts.commits), 0.1)
    sections.newest("Files that you read", facts.read, 0.3 if planning else 0.12, ", ")
    sections.text("The work so far", account, 0.95)
    body = (f"## {title}\n{sections.texts[title]}" for title in _ORDER if title in sections.texts)
    return note("compacted", body="\n\n".join(body))


def _later(said: list[tuple[int, str]], tokens: float) -> str:
    """The newest that fit, word for word and each once. The rest are named by id."""
    whole, named, seen = list[str](), list[int](), set[str]()
    tokens, for_ids = tokens * 0.9, int(tokens * 0.1 / 2)
    for id, text in reversed(said):
        if text not in seen:
            seen.add(text)
            if (size := text_tokens(text)) <= tokens:
                whole.append(text)
                tokens -= size
            else:
                named.append(id)
    listed = ", ".join(map(str, reversed(named[: max(3, for_ids)])))
    rest = [f"[{len(named):,} more; recall them by id: {listed}]"] if named else []
    return "\n---\n".join([*rest, *reversed(whole)])
