"""The screen on which a person decides on a plan."""

from collections.abc import Callable
from functools import partial
from typing import Final, get_args

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.base import Approval
from pilothouse.core.protocol.live import Ready
from pilothouse.core.protocol.questions import Answer, PlanQuestion
from pilothouse.tui.dialogs.presenter import ReviewNotes
from pilothouse.tui.dialogs.question import Choice, Form, QuestionDialog
from pilothouse.tui.render.plan import draw_review
from pilothouse.tui.terminal.editor import edit_text

_LEVELS: Final[tuple[Approval, ...]] = get_args(Approval)


class PlanReview:
    def __init__(
        self,
        id: int,
        question: PlanQuestion,
        ready: Ready,
        desk: ReviewNotes,
        send: Callable[[Answer], None],
    ) -> None:
        self._id, self._question, self._ready = id, question, ready
        self._desk, self._send = desk, send

    def form(self) -> Form:
        question = self._question
        body = partial(draw_review, question, self._desk.comments)
        title = f"Approve plan v{question.version}?"
        return Form(title, body, self._choices, self._edit if question.edit_now else None)

    def _choices(self) -> list[Choice]:
        critics = [
            Choice("1", "One reviewer", lambda _: self._answer("critique", "1")),
            Choice("2", "Two in parallel", lambda _: self._answer("critique", "2")),
            Choice("3", "Three in parallel", lambda _: self._answer("critique", "3")),
        ]
        tasks = [
            Choice(
                str(number)[: number < 10],
                f"{task.id} {task.title}",
                partial(self._comment, task.id),
            )
            for number, task in enumerate(self._question.plan.tasks, 1)
        ]
        send_back = partial(self._answer, "send_back")
        return [
            Choice("y", "Approve and start", lambda _: self._answer("approve")),
            Choice("o", "Options for the start…", self._options, self._summary()),
            Choice(
                "c",
                "Send back with a comment",
                lambda d: d.ask_text("What should change?", send_back),
            ),
            Choice("t", "Comment on a task…", lambda dialog: dialog.offer(tasks)),
            Choice("e", "Edit the file", self._edit, "Ctrl+G", also="ctrl+g"),
            Choice("r", "Ask for a critique…", lambda dialog: dialog.offer(critics)),
            Choice("s", "Save for later", lambda _: self._answer("save")),
            Choice("d", "Discard", lambda _: self._answer("discard")),
        ]

    def _answer(self, choice: str, text: str = "") -> None:
        desk = self._desk
        comments = dict(desk.comments)
        self._send(
            Answer(question=self._id, choice=choice, text=text, comments=comments, start=desk.start)
        )

    def _comment(self, task: str, dialog: QuestionDialog) -> None:
        def keep(text: str) -> None:
            self._desk.comments[task] = text.strip()
            dialog.offer()

        dialog.ask_text(f"Your comment on {task}", keep, self._desk.comments.get(task, ""))

    def _edit(self, dialog: QuestionDialog) -> None:
        question = self._question
        try:
            text = edit_text(dialog.app, question.text, f"PLAN_v{question.version}.md")
        except UserError as error:
            dialog.notify(str(error), severity="error", markup=False)
            return
        if text == question.text:
            dialog.notify("Nothing changed. If your editor returned at once, give it --wait.")
        else:
            self._answer("edit", text)

    @property
    def _shown(self) -> tuple[Approval, str, bool, bool]:
        start = self._desk.start
        return (
            start.approval or self._ready.approval,
            start.model or self._ready.model or "",
            start.clean_context,
            self._question.baseline if start.baseline is None else start.baseline,
        )

    def _summary(self) -> str:
        approval, model, clean, baseline = self._shown
        facts = [approval, model, "clean context" * clean, "no baseline" * (not baseline)]
        return " · ".join(filter(None, facts))

    def _options(self, dialog: QuestionDialog, at: int = 0) -> None:
        approval, model, clean, baseline = self._shown

        def change(row: int, **values: object) -> None:
            self._desk.start = self._desk.start.model_copy(update=values)
            self._options(dialog, row)

        def choose_model(_: QuestionDialog) -> None:
            dialog.ask_text(
                "PROVIDER/MODEL", lambda name: change(1, model=name.strip() or None), model
            )

        level = _LEVELS[(_LEVELS.index(approval) + 1) % len(_LEVELS)]
        context = "clean, with only your messages and the plan" if clean else "kept"
        first = "yes" if baseline else "no"
        choices = [
            Choice("a", f"Approval level: {approval}", lambda _: change(0, approval=level)),
            Choice("m", f"Model for the work: {model}", choose_model),
            Choice("x", f"Context: {context}", lambda _: change(2, clean_context=not clean)),
            Choice(
                "b",
                f"Run each check once first: {first}",
                lambda _: change(3, baseline=not baseline),
            ),
            Choice("y", "Approve and start", lambda _: self._answer("approve")),
        ]
        dialog.offer(choices, at)
