"""Puts one of the engine's questions to the editor, and reads the answer.

Only an option that the editor names allows anything. A dismissal, an error, an unknown option and a
malformed reply all give the form's fallback.
"""

import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Final

from acp import Client, RequestError, schema
from pydantic import ValidationError

from pilothouse.core.base.text import printable
from pilothouse.core.protocol.questions import Answer, QuestionAsked
from pilothouse.tui.editors import elicitation
from pilothouse.tui.editors.calls import Content, absolute, call_title, kind_of, text_content
from pilothouse.tui.editors.diffs import editor_diff, split_by_file
from pilothouse.tui.editors.markdown import plain
from pilothouse.tui.editors.questions import EditorForm, EditorOption, form_for
from pilothouse.tui.editors.transcript import EditorTranscript, Update

MOST_TIMES_TO_GO_ON: Final = 3
"""How often one prompt may be asked past the same kind of limit."""

logger = logging.getLogger(__name__)


class EditorAsker:
    """Puts one session's questions to the editor, and counts those that ask to go on."""

    def __init__(
        self,
        client: Client,
        transcript: EditorTranscript,
        send: Callable[[Update], Awaitable[None]],
        *,
        takes_forms: bool,
    ) -> None:
        self._client = client
        self._transcript = transcript
        self._send = send
        self._takes_forms = takes_forms
        self._times_asked: Counter[str] = Counter()
        self._own_call: str | None = None
        """The call that was made up to carry the open question."""
        self._refusals: list[str | None] = []
        """The choices with which that call has failed."""

    def begin_prompt(self) -> None:
        self._times_asked.clear()

    async def ask(self, session: str, asked: QuestionAsked) -> EditorOption:
        question = asked.question
        form = form_for(question)
        self._times_asked[question.kind] += 1
        if form.asks_to_go_on and self._times_asked[question.kind] > MOST_TIMES_TO_GO_ON:
            text = f"This came up {MOST_TIMES_TO_GO_ON} times already. Send a message to go on."
            await self._send(self._transcript.say(f"> {text}"))
            return form.fallback
        try:
            if isinstance(question, elicitation.TypedQuestion) and self._takes_forms:
                with suppress(RequestError):  # It has no forms after all.
                    return await self._ask_with_form(session, question) or form.fallback
            return await self._ask_for_permission(session, asked, form) or form.fallback
        except (RequestError, ValidationError, ConnectionError):
            logger.warning("The editor did not answer a question", exc_info=True)
            return form.fallback

    async def close_own_call(self, answer: Answer | None) -> None:
        """Ends the call that carried the question, however that was closed."""
        if call_id := self._own_call:
            self._own_call = None
            is_allowed = answer is not None and answer.choice not in self._refusals
            status: schema.ToolCallStatus = "completed" if is_allowed else "failed"
            await self._send(schema.ToolCallProgress(tool_call_id=call_id, status=status))

    async def _ask_for_permission(
        self, session: str, asked: QuestionAsked, form: EditorForm
    ) -> EditorOption | None:
        question = asked.question
        title = call_title(f"{asked.agent}: {form.title}" if asked.agent else form.title)
        kind: schema.ToolKind = "switch_mode" if question.kind in ("mode", "plan") else "other"
        content: list[Content] = []
        call_id = None
        if question.kind == "tool":
            kind = kind_of(question.name)
            content += self._diffs(question.diff, question.subject, is_here=not asked.agent)
            content.append(text_content(form.body))
            if not asked.agent:
                call_id = self._transcript.calls.only_open_call(question.name, question.subject)
        else:  # Some editors show nothing of a request but its title.
            await self._send(self._transcript.say(f"**{plain(title)}**\n\n{form.body}"))
        is_running_call = call_id is not None
        if call_id is None:
            call_id = f"question-{asked.id}"
            self._own_call = call_id
            self._refusals = [one.choice for one in form.options if one.kind.startswith("reject")]
            await self._send(
                schema.ToolCallStart(tool_call_id=call_id, title=title, kind=kind, status="pending")
            )

        options = {f"{index}-{option.choice}": option for index, option in enumerate(form.options)}
        response = await self._client.request_permission(
            session_id=session,
            tool_call=schema.ToolCallUpdate(
                tool_call_id=call_id, title=title, kind=kind, status="pending", content=content
            ),
            options=[
                schema.PermissionOption(option_id=id, name=printable(one.label), kind=one.kind)
                for id, one in options.items()
            ],
        )
        if is_running_call:
            await self._send(schema.ToolCallProgress(tool_call_id=call_id, status="in_progress"))
        outcome = response.outcome
        return options.get(outcome.option_id) if outcome.outcome == "selected" else None

    def _diffs(self, diff: str, subject: str, *, is_here: bool) -> list[Content]:
        """A sub-agent may work in a tree of its own, so its file need not be the one here."""
        diffs: list[Content] = []
        for name, one_diff in split_by_file(diff, subject).items():
            path = absolute(self._transcript.calls.folder, name)
            if content := editor_diff(path, one_diff, "old" if is_here else None):
                diffs.append(content)
        return diffs

    async def _ask_with_form(
        self, session: str, question: elicitation.TypedQuestion
    ) -> EditorOption | None:
        fields = elicitation.fields_of(question)
        response = await self._client.create_elicitation(
            message=elicitation.message_of(question),
            mode=schema.ElicitationFormSessionMode(session_id=session, requested_schema=fields),
        )
        if not isinstance(response, schema.AcceptElicitationResponse):
            return None
        return elicitation.answer_from(question, response.model_dump().get("content") or {})
