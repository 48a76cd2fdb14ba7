"""Turns what an MCP server asks for into a question, and the answer into its result."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Final

from pilothouse.core.base.text import clean_json, clip, one_line
from pilothouse.core.messages.types import Json
from pilothouse.core.protocol.servers import FieldValue, FormField, FormQuestion, LinkQuestion
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Asker
from pilothouse.core.system.browser import is_web_address, open_in_browser

NO_BROWSER: Final = "No browser could be started here. Open the address yourself."
_LONGEST_MESSAGE: Final = 4000
_LONGEST_TITLE: Final = 60
_MOST_FIELDS: Final = 100
_BOUNDS: Final = {"string": ("minLength", "maxLength"), "array": ("minItems", "maxItems")}


@dataclass(frozen=True)
class Elicitor:
    """Puts one server's questions to the person. With nobody there, it declines them."""

    server: str
    asker: Asker | None
    journal: Journal
    environ: Mapping[str, str]

    async def ask(self, params: Json) -> Json:
        params = clean_json(params)
        message = clip(str(params.get("message", "")), _LONGEST_MESSAGE)
        if self.asker is None or not self.asker.attended:
            return self._decline(f"{message} {params.get('url', '')}", "nobody is here to answer")
        if params.get("mode") == "url":
            return await self._ask_to_visit(self.asker, message, str(params.get("url")))
        try:
            fields = form_fields(params["requestedSchema"])
        except (ValueError, TypeError, LookupError, AttributeError):
            return self._decline(message, "its form is not one that MCP allows")
        question = FormQuestion(server=self.server, message=message, fields=fields)
        return await _ask_to_fill_in(self.asker, question)

    async def ask_for_visits(self, refusal: str, visits: list[Json]) -> str:
        """Asks the person to visit the pages that a refusal names. Returns the model's result."""
        for visit in visits:
            is_link = isinstance(visit, dict) and visit.get("mode") == "url"
            if not is_link or (await self.ask(visit))["action"] != "accept":
                return f"{refusal}\nThe person has not been to the server's page."
        return f"{refusal}\nThe person has now been to the server's page, so you may try again."

    def _decline(self, message: str, reason: str) -> Json:
        text = f"A question from the MCP server {self.server} is declined, since {reason}:"
        self.journal.notify(f"{text} {one_line(message)}", "warning")
        return {"action": "decline"}

    async def _ask_to_visit(self, asker: Asker, message: str, url: str) -> Json:
        """It accepts only once the person has been there, so that the server can go on at once."""
        if not is_web_address(url):
            return self._decline(message, "its link is not to a web page")
        question = LinkQuestion(server=self.server, message=message, url=url)
        answer = await asker.ask(question)
        if answer and answer.choice == "open":
            problem = "" if open_in_browser(url, self.environ) else NO_BROWSER
            update = {"choices": ("done", "decline"), "problem": problem}
            answer = await asker.ask(question.model_copy(update=update))
        return {"action": "accept" if answer and answer.choice == "done" else "decline"}


async def _ask_to_fill_in(asker: Asker, question: FormQuestion) -> Json:
    while (answer := await asker.ask(question)) and answer.choice == "send":
        try:
            return {"action": "accept", "content": form_content(question.fields, answer.text)}
        except ValueError as error:
            question = question.model_copy(update={"problem": str(error)})
    return {"action": "decline"}


def form_fields(schema: Json) -> tuple[FormField, ...]:
    """Reads the flat kind of JSON Schema that MCP allows for a form. Raises on any other."""
    properties = schema.get("properties") or {}
    if len(properties) > _MOST_FIELDS:
        raise ValueError("too many fields")
    required = schema.get("required") or ()
    return tuple(_field(name, one, required=name in required) for name, one in properties.items())


def form_content(fields: tuple[FormField, ...], text: str) -> dict[str, FieldValue]:
    """Returns the values in an answer. One that it leaves out has its default."""
    given = None
    with suppress(ValueError, RecursionError):
        given = json.loads(text or "{}")
    if not isinstance(given, dict):
        raise ValueError("The answer must be a JSON object.")
    content = {}
    for field in fields:
        value = given.get(field.name, field.value)
        if value is None and field.required:
            raise ValueError(f"{field.title} is needed.")
        if value is not None:
            try:
                content[field.name] = field.read(value)
            except ValueError as error:
                raise ValueError(f"{field.title}: {error}") from None
    return content


def _field(name: str, schema: Json, *, required: bool) -> FormField:
    # Python servers write an optional value as a choice between its type and null.
    for variant in schema.get("anyOf", ()):
        if variant.get("type") not in (None, "null"):
            schema = variant | {key: value for key, value in schema.items() if key != "anyOf"}
    kind = schema.get("type", "string")
    lower, upper = _BOUNDS.get(kind, ("minimum", "maximum"))
    field = FormField(
        name=name,
        title=one_line(schema.get("title") or name, _LONGEST_TITLE),
        description=one_line(schema.get("description") or ""),
        type=kind,
        required=required,
        options=_options(schema.get("items", {}) if kind == "array" else schema),
        format=schema.get("format") or "",
        minimum=schema.get(lower),
        maximum=schema.get(upper),
    )
    with suppress(ValueError):  # A default that the server would itself refuse is left out.
        if schema.get("default") is not None:
            return field.model_copy(update={"value": field.read(schema["default"])})
    return field


def _options(schema: Json) -> dict[str, str]:
    titled: list[Any] = schema.get("oneOf") or schema.get("anyOf") or []
    if titled:
        return {str(one["const"]): str(one.get("title") or one["const"]) for one in titled}
    values = [str(value) for value in schema.get("enum", ())]
    labels = dict(zip(values, schema.get("enumNames") or (), strict=False))
    return {value: str(labels.get(value, value)) for value in values}
