"""Skills and custom slash commands: Markdown that is read when the model or the user calls for it.

A skill is a folder with a `SKILL.md`. The model loads it with a tool, and the user can run it as a
slash command. A custom command is a single file, and is only for the user. Both have the same front
matter and placeholders.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Final, TypeVar

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.base.text import clean, one_line
from pilothouse.core.extensions.discovery import SKILL_FILE, Discovery
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.settings.front_matter import read_front_matter

_Command = TypeVar("_Command", bound="CustomCommand")

_LONGEST_NAME: Final = 80
_LONGEST_DESCRIPTION: Final = 1024
_LONGEST_ARGUMENT_HINT: Final = 40
_LONGEST_SPLIT_ARGUMENTS: Final = 9999
_MOST_NUMBERED_ARGUMENTS: Final = 9
_MOST_INDEXED_ARGUMENTS: Final = 10

_SLASH_COMMAND: Final = re.compile(r"/(?P<name>\S+)\s*(?P<arguments>.*)", re.DOTALL)
_PLAUSIBLE_COMMAND_NAME: Final = re.compile(r"[a-z:-]{1,80}")
_ARGUMENT: Final = re.compile(r""""([^"]*)"|'([^']*)'|(\S+)""")
"""A word, or a phrase in either kind of quotation marks."""
_PLACEHOLDER: Final = re.compile(r"\$(?:ARGUMENTS(?:\[\d\])?|\d(?!\d|[.,]\d))")
"""`$ARGUMENTS`, `$ARGUMENTS[0]` or `$1`, but no price such as `$10` or `$1.50`."""
_PLACEHOLDER_ZERO: Final = re.compile(r"\$0(?![.,]?\d)")


@dataclass(frozen=True)
class CustomCommand:
    """A Markdown file that stands for a message, as its front matter describes it."""

    name: str
    description: str
    argument_hint: str
    """A hint at its arguments, for completion and help."""
    path: Path
    resolved_path: Path
    """Where `path` led when it was permitted. A link that is changed later is not followed."""
    model_invocable: bool
    """Only a skill is ever offered to the model, whatever this says."""
    user_invocable: bool

    @property
    def body(self) -> str:
        """The text below the front matter, as the file is now. Raises `UserError`."""
        file = self.resolved_path
        if not file.is_file() or file.resolve() != file:
            raise UserError(f"{self.path} has moved. Start Pilothouse again to find it.")
        _, body = read_front_matter(file)
        return body


class Skill(CustomCommand):
    """A command with a folder of its own, whose other files its text may refer to."""

    @property
    def body(self) -> str:
        folder = clean(str(self.path.parent))
        body = super().body.replace("${CLAUDE_SKILL_DIR}", folder)
        return f"{body}\n\n[This skill's files are in {folder}]"


class SkillLibrary:
    """A session's skills and custom commands. Of two with one name, the last one found wins."""

    def __init__(self, discovery: Discovery) -> None:
        all_skills = {skill.name: skill for skill in discovery.load_all("skills", _read_skill)}
        self.skills = {name: skill for name, skill in all_skills.items() if skill.model_invocable}
        """What the model may load, by name."""
        candidates = [*all_skills.values(), *discovery.load_all("commands", _read_command)]
        self.commands = {command.name: command for command in candidates if command.user_invocable}
        """What the user may run as a slash command, by name. Skills are among them."""

    @property
    def listing(self) -> str:
        """The part of the system prompt that tells the model of its skills."""
        lines = [f"- {name}: {skill.description}" for name, skill in self.skills.items()]
        return prompt("skills", skills="\n".join(lines))

    def expand(self, message: str) -> str:
        """Returns the text that `/name arguments` stands for, and any other message as it is.

        Raises `UserError` for what looks like a command that does not exist.
        """
        invocation = _SLASH_COMMAND.fullmatch(message)
        if not invocation:
            return message
        name = invocation["name"].lower()
        # `/my:name` reaches a custom command whose name a built-in one has taken.
        if command := self.commands.get(name) or self.commands.get(name.removeprefix("my:")):
            return _fill_placeholders(command.body, invocation["arguments"])
        # A message may also start with a path, such as /etc.
        if _PLAUSIBLE_COMMAND_NAME.fullmatch(name) and not Path("/", invocation["name"]).exists():
            hint = suggestion(f"/{name}", [f"/{known}" for known in self.commands])
            raise UserError(f"There is no command /{name} outside the workbench. {hint}")
        return message


def _read_skill(path: Path, _folder: Path) -> Skill:
    fields, body = read_front_matter(path)
    name = str(fields.get("name") or path.parent.name)
    return _from_front_matter(Skill, name, path, fields, body)


def _read_command(path: Path, folder: Path) -> CustomCommand:
    """Reads a file that was found below `folder`, a folder of commands."""
    if path.name == SKILL_FILE:
        return _read_skill(path, folder)
    fields, body = read_front_matter(path)
    # The file git/push.md is the command /git:push.
    name = ":".join(path.relative_to(folder).with_suffix("").parts)
    return _from_front_matter(CustomCommand, name, path, fields, body)


def _from_front_matter(
    kind: type[_Command], name: str, path: Path, fields: Mapping[str, object], body: str
) -> _Command:
    first_line = body.partition("\n")[0]
    description = str(fields.get("description") or first_line)
    return kind(
        name=re.sub(r"[^\w:.-]+", "-", name.lower())[:_LONGEST_NAME],
        description=one_line(description, _LONGEST_DESCRIPTION),
        argument_hint=one_line(
            _hint_as_written(fields.get("argument_hint", "")), _LONGEST_ARGUMENT_HINT
        ),
        path=path,
        resolved_path=path.resolve(),
        model_invocable=str(fields.get("disable_model_invocation")).lower() != "true",
        user_invocable=str(fields.get("user_invocable")).lower() != "false",
    )


def _hint_as_written(hint: object) -> str:
    # YAML reads a hint such as `[file]` as a list.
    if isinstance(hint, list):
        return f"[{', '.join(map(str, hint))}]"
    return str(hint)


def _fill_placeholders(body: str, arguments: str) -> str:
    """Puts the arguments in the body's placeholders, or after the body if none takes them."""
    values = _placeholder_values(body, arguments)
    if not any(placeholder in values for placeholder in _PLACEHOLDER.findall(body)):
        return f"{body}\n\n{arguments}".strip()
    # In one pass, so that an argument is never read as a placeholder.
    return _PLACEHOLDER.sub(lambda match: values.get(match[0], match[0]), body)


def _placeholder_values(body: str, arguments: str) -> dict[str, str]:
    matches = _ARGUMENT.findall(arguments[:_LONGEST_SPLIT_ARGUMENTS])
    # Only one of a match's groups has any text.
    words = ["".join(groups) for groups in matches]
    # Claude Code counts from 0, and the others from 1.
    first_number = 0 if _PLACEHOLDER_ZERO.search(body) else 1

    values = {"$ARGUMENTS": arguments}
    for number, word in enumerate(words[:_MOST_NUMBERED_ARGUMENTS], first_number):
        values[f"${number}"] = word
    for index, word in enumerate(words[:_MOST_INDEXED_ARGUMENTS]):
        values[f"$ARGUMENTS[{index}]"] = word
    return values
