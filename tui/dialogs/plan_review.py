"""The dialog in which a person decides on a plan."""

from collections.abc import Callable
from functools import partial
from typing import Final, NamedTuple, get_args

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.base import Approval
from pilothouse.core.protocol.cards import PlanSurroundings
from pilothouse.core.protocol.questions import Answer, PlanQuestion
from pilothouse.tui.dialogs.question import Choice, Form, QuestionDialog, body_rows
from pilothouse.tui.dialogs.review_notes import ReviewNotes
from pilothouse.tui.prompt.keeper import DraftKeeper
from pilothouse.tui.prompt.typed_text import Editing
from pilothouse.tui.render.plan import ShownDraft, draw_review
from pilothouse.tui.terminal.editor import edit_text

_APPROVAL_LEVELS: Final[tuple[Approval, ...]] = get_args(Approval)
_OPTION_ROWS: Final = ("approval", "model", "clean_context", "baseline", "workers")
"""The fields of `Start`, in the order of their menu."""
_LAST_DIGIT_KEY: Final = 9


class _StartOptions(NamedTuple):
    """How the work would start: the person's choices, with the session's settings for the rest."""

    approval: Approval
    model: str
    clean_context: bool
    baseline: bool
    workers: bool


class PlanReview:
    """Makes the form for a `PlanQuestion`, and acts on its choices."""

    def __init__(
        self,
        question_id: int,
        question: PlanQuestion,
        surroundings: PlanSurroundings,
        notes: ReviewNotes,
        send: Callable[[Answer], None],
        keeper: DraftKeeper,
    ) -> None:
        self._question_id = question_id
        self._question = question
        self._surroundings = surroundings
        self._notes = notes
        self._send = send
        self._keeper = keeper
        notes.question = question_id

    def form(self, screen_height: Callable[[], int]) -> Form:
        question = self._question
        surroundings = self._surroundings
        draft = ShownDraft(question, self._notes.comments, surroundings.reply, surroundings.earlier)

        def rows() -> int:
            return body_rows(screen_height(), len(self._main_choices()))

        return Form(
            title=f"Approve plan v{question.version}?",
            body=partial(draw_review, draft, rows),
            choices=self._main_choices,
            on_open=self._edit if question.edit_now else None,
        )

    def _main_choices(self) -> list[Choice]:
        return [
            Choice("y", "Approve and start", lambda _: self._answer("approve")),
            Choice("o", "Options for the start…", self._show_options, self._summarise_options()),
            Choice("c", "Send back with a comment", self._ask_what_should_change),
            Choice("t", "Comment on a task…", self._show_tasks),
            Choice("e", "Edit the file", self._edit, "Ctrl+G", second_key="ctrl+g"),
            Choice("r", "Ask for a critique…", self._show_critics),
            Choice("s", "Save for later", lambda _: self._answer("save")),
            Choice("d", "Discard", lambda _: self._answer("discard")),
        ]

    def _answer(self, choice: str, text: str = "") -> None:
        answer = Answer(
            question=self._question_id,
            choice=choice,
            text=text,
            comments=dict(self._notes.comments),
            start=self._notes.start,
        )
        self._send(answer)

    def _ask_what_should_change(self, dialog: QuestionDialog) -> None:
        dialog.ask_for_text("What should change?", partial(self._answer, "send_back"))

    def _show_critics(self, dialog: QuestionDialog) -> None:
        dialog.show_menu(
            [
                Choice("1", "One reviewer", lambda _: self._answer("critique", "1")),
                Choice("2", "Two in parallel", lambda _: self._answer("critique", "2")),
                Choice("3", "Three in parallel", lambda _: self._answer("critique", "3")),
            ]
        )

    def _show_tasks(self, dialog: QuestionDialog) -> None:
        choices = []
        for number, task in enumerate(self._question.plan.tasks, start=1):
            key = str(number) if number <= _LAST_DIGIT_KEY else ""
            ask = partial(self._ask_for_comment, task.id)
            choices.append(Choice(key, f"{task.id} {task.title}", ask))
        dialog.show_menu(choices)

    def _ask_for_comment(self, task_id: str, dialog: QuestionDialog) -> None:
        comments = self._notes.comments

        def keep_comment(text: str) -> None:
            comments[task_id] = text.strip()
            dialog.show_menu()

        dialog.ask_for_text(f"Your comment on {task_id}", keep_comment, comments.get(task_id, ""))

    def _edit(self, dialog: QuestionDialog) -> None:
        question = self._question
        editing = Editing(f"PLAN_v{question.version}.md", question.text, is_draft=False)
        text = self._notes.edited_texts.get(question.version, question.text)
        with self._keeper.editing(editing) as folder:
            try:
                text = edit_text(dialog.app, text, editing.file_name, folder)
            except UserError as error:
                dialog.notify(str(error), severity="error", markup=False)
                return
            self._notes.edited_texts[question.version] = text
            if text == question.text:
                dialog.notify("Nothing changed. If your editor returned at once, give it --wait.")
            else:
                self._answer("edit", text)

    def _start_options(self) -> _StartOptions:
        start = self._notes.start
        return _StartOptions(
            approval=start.approval or self._surroundings.approval,
            model=start.model or self._surroundings.model or "",
            clean_context=start.clean_context,
            baseline=self._question.baseline if start.baseline is None else start.baseline,
            workers=self._question.workers if start.workers is None else start.workers,
        )

    def _summarise_options(self) -> str:
        options = self._start_options()
        facts: list[str] = [options.approval]
        if options.model:
            facts.append(options.model)
        if options.workers:
            facts.append("workers")
        if options.clean_context:
            facts.append("clean context")
        if not options.baseline:
            facts.append("no baseline")
        return " · ".join(facts)

    def _show_options(self, dialog: QuestionDialog, chosen: int = 0) -> None:
        options = self._start_options()
        next_index = (_APPROVAL_LEVELS.index(options.approval) + 1) % len(_APPROVAL_LEVELS)
        next_approval = partial(self._set_option, "approval", _APPROVAL_LEVELS[next_index])
        toggle_context = partial(self._set_option, "clean_context", not options.clean_context)
        toggle_baseline = partial(self._set_option, "baseline", not options.baseline)
        toggle_workers = partial(self._set_option, "workers", not options.workers)
        doer = "a fresh worker for each" if options.workers else "the agent itself"
        context = "clean, with only your messages and the plan" if options.clean_context else "kept"
        baseline = "yes" if options.baseline else "no"
        choices = [
            Choice("a", f"Approval level: {options.approval}", next_approval),
            Choice("m", f"Model for the work: {options.model}", self._ask_for_model),
            Choice("x", f"Context: {context}", toggle_context),
            Choice("b", f"Run each check once first: {baseline}", toggle_baseline),
            Choice("w", f"Tasks are done by: {doer}", toggle_workers),
            Choice("y", "Approve and start", lambda _: self._answer("approve")),
        ]
        dialog.show_menu(choices, chosen)

    def _ask_for_model(self, dialog: QuestionDialog) -> None:
        def set_model(name: str) -> None:
            self._set_option("model", name.strip() or None, dialog)

        dialog.ask_for_text("PROVIDER/MODEL", set_model, self._start_options().model)

    def _set_option(self, name: str, value: object, dialog: QuestionDialog) -> None:
        self._notes.start = self._notes.start.model_copy(update={name: value})
        self._show_options(dialog, chosen=_OPTION_ROWS.index(name))
