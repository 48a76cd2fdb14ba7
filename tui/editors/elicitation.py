"""The questions that take typed values, as forms for an editor that can show those."""

import json
from collections.abc import Mapping

from acp import schema

from pilothouse.core.base.text import printable
from pilothouse.core.protocol.questions import ChoiceQuestion
from pilothouse.core.protocol.servers import FormField, FormQuestion
from pilothouse.tui.editors.questions import EditorOption

TypedQuestion = ChoiceQuestion | FormQuestion


def message_of(question: TypedQuestion) -> str:
    if question.kind == "choice":
        return printable(question.question)
    text = f"The MCP server {question.server} asks: {question.message}\n{question.problem}"
    return printable(text.strip())


def fields_of(question: TypedQuestion) -> schema.ElicitationSchema:
    if question.kind == "form":
        fields = question.fields
    else:
        options = {option: option for option in question.options}
        fields = (
            FormField(name="answer", title="Answer", options=options, value=question.recommended),
            FormField(name="other", title="Or, in your own words"),
        )
    return schema.ElicitationSchema.model_validate(
        {
            "type": "object",
            "properties": {field.name: _property(field) for field in fields},
            "required": [field.name for field in fields if field.required],
        }
    )


def answer_from(question: TypedQuestion, values: Mapping[str, object]) -> EditorOption | None:
    if question.kind == "form":
        return EditorOption("Send", "allow_once", "send", json.dumps(values))
    text = str(values.get("other") or "").strip() or str(values.get("answer") or "")
    return EditorOption(text, "allow_once", "answer", text) if text else None


def _property(field: FormField) -> dict[str, object]:
    """Bounds and formats are left to the engine, which asks again if a value breaks one."""
    described: dict[str, object] = {"type": field.type, "title": printable(field.title)}
    if field.description:
        described["description"] = printable(field.description)
    if field.value is not None:
        described["default"] = field.value
    options = [{"const": value, "title": printable(name)} for value, name in field.options.items()]
    if field.type == "array":
        described["items"] = {"anyOf": options}
    elif options and field.type == "string":
        described["oneOf"] = options
    return described
