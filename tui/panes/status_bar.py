"""One line that says, at a glance, how the run is going."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Final, NamedTuple

from rich.segment import Segment

from pilothouse.core.base.durations import format_clock_time
from pilothouse.core.base.text import counted, one_line
from pilothouse.tui.panes.widgets import Bar
from pilothouse.tui.render import figures
from pilothouse.tui.render.lines import Line, span, width_of
from pilothouse.tui.render.messages import Tone
from pilothouse.tui.render.outcome import outcome_of
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.render.verdict import SIDE_RUNS, verdict_tone

if TYPE_CHECKING:
    from pilothouse.tui.state.view import SessionView

_QUIET_SECONDS: Final = 30.0
"""How long there must be no sign of progress before the bar says so."""
_SPINNER: Final = "◐◓◑◒"
_SPINNER_STEPS_PER_SECOND: Final = 4
_ACTIVITY_WIDTH: Final = 16
"""Every activity is padded to this, so that the rest of the bar keeps still."""
_ACTIVITY_LABELS: Final = {"waiting": "Waiting on model", "delegating": "Agents at work"}
_ACTIVITIES_IN_A_STEP: Final = ("waiting", "thinking", "writing", "retrying")
_LONGEST_COMMAND: Final = 32
_LONGEST_PATH: Final = 22
"""It fits in 60 columns, beside the chip and a count of lines."""
_LONGEST_HEADLINE: Final = 44
_PRIORITIES: Final = {
    "no_checkpoints": 13,
    "unsaved": 20,
    "others_waiting": 16,
    "retry_cause": 15,
    "retry_time": 14,
    "retry_hint": 7,
    "call_size": 12,
    "skip": 12,
    "verdict": 11,
    "cautions": 10,
    "no_sandbox": 9,
    "call": 10,
    "address": 9,
    "so_far": 8,
    "agents": 8,
    "task": 8,
    "tasks_done": 7,
    "step": 7,
    "context": 6,
    "clock": 5,
    "tokens": 3,
    "cost": 2,
    "cache": 1,
    "cost_unknown": 0,
}
"""When the bar is narrow, the fact with the lowest priority is the first to go."""
_GAUGE_CELLS: Final = 5
_GAUGE_WARNING_SHARE: Final = 0.7


class _Fact(NamedTuple):
    """One item of the bar. Its name is a key of `_PRIORITIES`."""

    name: str
    line: Line


class StatusBar(Bar):
    """The state of the run in a coloured chip, and then as many facts as fit."""

    _others_waiting = 0

    def set_others_waiting(self, count: int) -> None:
        """Sets how many other sessions, in any project, wait for the person."""
        if count != self._others_waiting:
            self._others_waiting = count
            self.tick()

    def draw(self, width: int) -> Line:
        palette = self.palette
        view = self.view
        if view is None or view.ready is None:
            return [Segment(" Starting ", palette.chip(palette.muted))]
        label, tone = _describe_work(view) if view.working else _describe_rest(view)
        chip = Segment(f" {label} ", palette.chip(palette.named(tone)))
        if view.working:
            facts = list(_checking_facts(view, self.keymap.label("escape"), palette))
            facts += [*_retry_facts(view, palette), *_call_facts(view, palette)]
        else:
            facts = list(_verdict_facts(view, palette))
        facts += [*_progress_facts(view, palette), *_spend_facts(view, palette)]
        if count := self._others_waiting:
            waiting = f"{counted(count, 'other')} waiting: {self.keymap.label('board')}"
            facts.insert(0, _Fact("others_waiting", [span(waiting, palette.warning)]))
        if view.ready.unsaved:
            facts.insert(0, _Fact("unsaved", [Segment("session not saved", palette.error)]))
        line = _join(chip, facts, palette)
        while facts and width_of(line) > width:
            facts.remove(min(facts, key=lambda fact: _PRIORITIES[fact.name]))
            line = _join(chip, facts, palette)
        return line


def _describe_rest(view: "SessionView") -> tuple[str, Tone]:
    result = view.result
    if result is None:
        return "Ready", "muted"
    if result.status == "needs_approval":
        return ("? Plan waits: /plan", "warning") if view.plan_state.draft else ("Ready", "muted")
    return outcome_of(result, is_stale=view.proof.is_stale)


def _describe_work(view: "SessionView") -> tuple[str, Tone]:
    if view.question:
        return "? Waiting for you", "warning"
    now = view.now()
    retry = view.next_retry
    if retry and retry.due_at and now < retry.due_at + _QUIET_SECONDS:
        wait = f" in {figures.minutes(retry.due_at - now + 1)}" if retry.due_at > now else "…"
        return _activity_label("↻", f"Retry {retry.attempt}{wait}"), "warning"
    quiet_seconds = now - view.last_progress_at
    # A side run shows no output, so its silence means nothing.
    if quiet_seconds >= _QUIET_SECONDS and not view.proof.side_run:
        return _activity_label("…", f"Quiet for {figures.minutes(quiet_seconds)}"), "warning"
    spinner = _SPINNER[int(now * _SPINNER_STEPS_PER_SECOND) % len(_SPINNER)]
    activity = _ACTIVITY_LABELS.get(view.activity, view.activity.capitalize())
    return _activity_label(spinner, activity), "accent"


def _activity_label(glyph: str, text: str) -> str:
    return f"{glyph} {text:<{_ACTIVITY_WIDTH}}"


def _retry_facts(view: "SessionView", palette: Palette) -> Iterator[_Fact]:
    """Yields why a request waits to be sent again, and until when."""
    retry = view.next_retry
    if not (retry and retry.due_at and retry.due_at > view.now()):
        return
    # The protocol is slow to load, which the first frame need not wait for.
    from pilothouse.core.protocol.retrying import cause_in_words

    yield _Fact("retry_cause", [Segment(cause_in_words(retry.cause), palette.warning)])
    when = format_clock_time(retry.due_at, view.now())
    yield _Fact("retry_time", [Segment(f"next try {when}", palette.text)])
    if retry.is_outage:
        yield _Fact("retry_hint", [Segment("/retry tries now", palette.muted)])


def _call_facts(view: "SessionView", palette: Palette) -> Iterator[_Fact]:
    """Yields how much the model has written of a long call."""
    progress = view.call_progress
    if progress is None or view.activity != "writing":
        return
    subject = progress.path or progress.tool or "a call"
    if len(subject) > _LONGEST_PATH:  # The end of a path says most.
        subject = f"…{subject[1 - _LONGEST_PATH :]}"
    if progress.lines > 1:
        size = counted(progress.lines, "line")
    else:
        size = counted(progress.characters, "character")
    yield _Fact("call", [span(subject, palette.text)])
    yield _Fact("call_size", [Segment(size, palette.accent)])


def _checking_facts(view: "SessionView", escape_key: str, palette: Palette) -> Iterator[_Fact]:
    """Yields the check or the side run that is going on, and what is known so far."""
    side_run = view.proof.side_run
    if side_run and side_run.run:
        yield _Fact("verdict", [Segment(SIDE_RUNS[side_run.run], palette.text)])
        if side_run.summary:
            yield _Fact("so_far", [span(side_run.summary, palette.text)])
    elif check := view.proof.running_check:
        yield _Fact("verdict", [span(one_line(check.command, _LONGEST_COMMAND), palette.text)])
    if view.proof.is_proving and not view.question and not view.clock:
        # A plan cannot be done without its checks.
        verb = "interrupts" if view.plan_state.active else "skips"
        yield _Fact("skip", [span(f"{escape_key} {verb}", palette.accent)])


def _verdict_facts(view: "SessionView", palette: Palette) -> Iterator[_Fact]:
    """Yields what the chip leaves unsaid of the latest verdict, which may be an earlier turn's."""
    proof = view.proof.latest
    if view.proof.is_stale:
        yield _Fact(
            "verdict", [Segment("files changed after the verdict: /verify", palette.warning)]
        )
        return
    if proof is None or not proof.headline:
        return
    is_in_the_chip = view.result and view.result.status == "done" and view.result.proof
    if proof.verdict == "failing" or not is_in_the_chip:
        style = palette.muted if proof.reaches("checked") else palette.named(verdict_tone(proof))
        text = "not checked" if proof.verdict == "unchecked" else proof.headline
        yield _Fact("verdict", [span(one_line(text, _LONGEST_HEADLINE), style)])
    if proof.cautions:
        yield _Fact("cautions", [Segment(counted(len(proof.cautions), "caution"), palette.warning)])


def _progress_facts(view: "SessionView", palette: Palette) -> Iterator[_Fact]:
    def fact(name: str, text: str) -> _Fact:
        return _Fact(name, [span(text, palette.text)])

    plan_state = view.plan_state
    if view.ready and view.ready.checkpoint_problem:
        yield _Fact("no_checkpoints", [Segment("checkpoints off", palette.warning)])
    if view.ready and view.ready.sandbox in ("off", "missing"):
        yield _Fact("no_sandbox", [Segment("no sandbox", palette.warning)])
    if view.ready and view.ready.other_addresses:
        hosts = dict.fromkeys(map(figures.host_of, view.ready.other_addresses.values()))
        yield fact("address", f"via {', '.join(hosts)}")
    if agent_count := len(view.agents.unfinished):
        yield fact("agents", counted(agent_count, "agent"))
    if plan_state.current:
        yield fact("task", plan_state.current.task.id)
    if plan_state.active or plan_state.closed == "finished":
        yield fact("tasks_done", f"{plan_state.done_count}/{len(plan_state.tasks)}")
    if view.turn_began is not None:
        is_in_a_step = view.working and view.activity in _ACTIVITIES_IN_A_STEP
        step = view.steps + 1 if is_in_a_step and not view.is_between_steps else view.steps
        if step:
            yield fact("step", f"step {step}")
        until = view.result.at if view.result else view.now()
        yield fact("clock", figures.clock(until - view.turn_began))


def _spend_facts(view: "SessionView", palette: Palette) -> Iterator[_Fact]:
    def fact(name: str, text: str) -> _Fact:
        return _Fact(name, [span(text, palette.muted)])

    usage = view.spend.usage
    if usage.input_tokens:
        tokens_in = figures.tokens(usage.input_tokens)
        yield fact("tokens", f"{tokens_in} in {figures.tokens(usage.output_tokens)} out")
        if usage.cache_read_tokens:
            yield fact("cache", f"cache {usage.cache_read_tokens / usage.input_tokens:.0%}")
    if view.spend.cost_usd:
        yield fact("cost", f"${view.spend.cost_usd:.2f}")
    elif view.spend.cost_usd is None:
        yield fact("cost_unknown", "cost unknown")
    if view.context:
        full = view.context.compact_at or view.context.window
        yield _Fact("context", _draw_gauge(view.context.tokens / full, palette))


def _draw_gauge(share: float, palette: Palette) -> Line:
    filled = min(_GAUGE_CELLS, round(share * _GAUGE_CELLS))
    style = palette.warning if share > _GAUGE_WARNING_SHARE else palette.accent
    return [
        Segment("context ", palette.muted),
        Segment("▰" * filled, style),
        Segment(f"{'▱' * (_GAUGE_CELLS - filled)} {share:.0%}", palette.muted),
    ]


def _join(chip: Segment, facts: list[_Fact], palette: Palette) -> Line:
    line = [chip]
    for index, fact in enumerate(facts):
        separator = " " if index == 0 else " · "
        line += [Segment(separator, palette.muted), *fact.line]
    return line
