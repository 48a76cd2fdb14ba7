"""Skills and slash commands: Markdown that is read when the model or the person calls for it."""

import re
from dataclasses import dataclass
from pathlib import Path

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.base.text import clean, one_line
from pilothouse.core.extensions.discovery import Discovery
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.settings.front_matter import read_front_matter


@dataclass(frozen=True)
class Recipe:
    name: str
    description: str
    takes: str
    path: Path
    for_model: bool
    for_person: bool
    real: Path
    """Where `path` led when it was let in. A link that is changed later is not followed."""

    @property
    def body(self) -> str:
        """As the file is now. Raises `UserError`."""
        if not self.real.is_file() or self.real.resolve() != self.real:
            raise UserError(f"{self.path} has moved. Start Pilothouse again to find it.")
        body = read_front_matter(self.real)[1]
        if self.path.name != "SKILL.md":
            return body
        folder = clean(str(self.path.parent))
        return (
            f"{body.replace('${CLAUDE_SKILL_DIR}', folder)}\n\n[This skill's files are in {folder}]"
        )


class Recipes:
    def __init__(self, discovery: Discovery) -> None:
        skills = {skill.name: skill for skill in discovery.each("skills", _read)}
        self.skills = {name: skill for name, skill in skills.items() if skill.for_model}
        every = (*skills.values(), *discovery.each("commands", _read))
        self.commands = {recipe.name: recipe for recipe in every if recipe.for_person}

    @property
    def listing(self) -> str:
        lines = (f"- {name}: {skill.description}" for name, skill in self.skills.items())
        return prompt("skills", skills="\n".join(lines))

    def expanded(self, message: str) -> str:
        """The text that `/name arguments` stands for. Any other message stays as it is."""
        if not (typed := re.fullmatch(r"/(\S+)\s*(.*)", message, re.DOTALL)):
            return message
        name = typed[1].lower()
        if recipe := self.commands.get(name) or self.commands.get(name.removeprefix("my:")):
            return _filled(recipe.body, typed[2])
        if re.fullmatch(r"[a-z:-]{1,80}", name) and not Path("/", typed[1]).exists():
            hint = suggestion(f"/{name}", [f"/{one}" for one in self.commands])
            raise UserError(f"There is no command /{name} outside the workbench. {hint}")
        return message


def _read(path: Path, folder: Path) -> Recipe:
    fields, body = read_front_matter(path)
    name = ":".join(path.relative_to(folder).with_suffix("").parts)
    if path.name == "SKILL.md":
        name = str(fields.get("name") or path.parent.name)
    takes = fields.get("argument_hint", "")
    return Recipe(
        name=re.sub(r"[^\w:.-]+", "-", name.lower())[:80],
        description=one_line(str(fields.get("description") or body.partition("\n")[0]), 1024),
        takes=one_line(
            f"[{', '.join(map(str, takes))}]" if isinstance(takes, list) else str(takes), 40
        ),
        path=path,
        real=path.resolve(),
        for_model=str(fields.get("disable_model_invocation")).lower() != "true",
        for_person=str(fields.get("user_invocable")).lower() != "false",
    )


def _filled(body: str, arguments: str) -> str:
    """In one pass, so that an argument is never read as a placeholder."""
    words = ["".join(one) for one in re.findall(r""""([^"]*)"|'([^']*)'|(\S+)""", arguments[:9999])]
    # Claude Code counts from 0, and the others from 1.
    values = {
        f"${number}": word
        for number, word in enumerate(words[:9], int(not re.search(r"\$0(?![.,]?\d)", body)))
    }
    values |= {f"$ARGUMENTS[{number}]": word for number, word in enumerate(words[:10])}
    values["$ARGUMENTS"] = arguments
    pattern = re.compile(r"\$(?:ARGUMENTS(?:\[\d\])?|\d(?!\d|[.,]\d))")
    if not values.keys() & set(pattern.findall(body)):
        return f"{body}\n\n{arguments}".strip()
    return pattern.sub(lambda found: values.get(found[0], found[0]), body)
