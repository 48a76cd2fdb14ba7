"""Skills and custom slash commands: Markdown that is read when the model or the user calls for it.

A skill is a folder with a `SKILL.md`. The model loads it with a tool, and the user can run it as a
slash command. A custom command is a single file, and is only for the user. Both have the same front
matter and placeholders. A rule of Cursor's or Copilot's that has only a description is a skill too.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Final, Self, TypeVar

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.spelling import HOW_TO_SEND_ANYWAY, is_meant_as_command, suggestion
from pilothouse.core.base.text import clean, one_line
from pilothouse.core.extensions.discovery import SKILL_FILE, Discovery, find_named
from pilothouse.core.extensions.instruction_files import standing_files
from pilothouse.core.extensions.placeholders import fill_placeholders
from pilothouse.core.settings.front_matter import as_list, read_front_matter

if TYPE_CHECKING:
    from pilothouse.core.settings.plugins.plugin import Plugin

_Command = TypeVar("_Command", bound="CustomCommand")

_LONGEST_NAME: Final = 80
_LONGEST_DESCRIPTION: Final = 1024
_LONGEST_ARGUMENT_HINT: Final = 40

_WORKBENCH_COMMANDS: Final = """
    agent agents background board btw budget check clear commit compact confirm context copy cost
    detach diff discard exit export fork goal help history implement land login mcp mode model new
    overview palette permissions plan pr quit redo reload rename replan report resume retry review
    rewind search status stop theme undo verify waive workflow worktree
"""
TAKEN_NAMES: Final = frozenset(_WORKBENCH_COMMANDS.split())
"""The engine may not import the workbench, so a test holds this to its slash commands."""

_SLASH_COMMAND: Final = re.compile(r"/(?P<name>\S+)\s*(?P<arguments>.*)", re.DOTALL)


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
    argument_names: tuple[str, ...] = ()
    rank: int = 0
    """Its place in a list that may be cut. See `Discovery.rank`."""
    plugin: "Plugin | None" = None

    def in_plugin(self, plugin: "Plugin") -> Self:
        return replace(self, name=plugin.name_for(self.name), plugin=plugin)

    def body(self, variables: Mapping[str, str]) -> str:
        """Returns the text below the front matter, as the file is now. Raises `UserError`.

        Each `${NAME}` of the `variables` is filled in.
        """
        file = self.resolved_path
        if not file.is_file() or file.resolve() != file:
            raise UserError(f"{self.path} has moved. Use /reload to find it.")
        _, body = read_front_matter(file)
        body = re.sub(r"\$\{(\w+)\}", lambda match: variables.get(match[1], match[0]), body)
        return self.plugin.expand(body) if self.plugin else body

    def filled_with(self, arguments: str, variables: Mapping[str, str]) -> str:
        return fill_placeholders(
            self.body(variables),
            arguments,
            names=self.argument_names,
            has_hint=bool(self.argument_hint),
            is_skill=isinstance(self, Skill),
        )


class Skill(CustomCommand):
    """A command with a folder of its own, whose other files its text may refer to."""

    def body(self, variables: Mapping[str, str]) -> str:
        folder = clean(str(self.path.parent))
        body = super().body({**variables, "CLAUDE_SKILL_DIR": folder})
        return f"{body}\n\n[This skill's files are in {folder}]"


class SkillLibrary:
    """A session's skills and custom commands. Of two with one name, the last one found wins."""

    def __init__(self, discovery: Discovery) -> None:
        all_skills = {skill.name: skill for skill in discovery.load_all("skills", _read_skill)}
        for rule in _rules_on_request(discovery):
            all_skills.setdefault(rule.name, rule)
        self.skills = {
            name: replace(skill, rank=discovery.rank(skill.path))
            for name, skill in all_skills.items()
            if skill.model_invocable
        }
        """What the model may load, by name."""
        commands = list(discovery.load_all("commands", _read_command))
        candidates = [*all_skills.values(), *commands]
        for command in commands:
            if (skill := all_skills.get(command.name)) and skill.path != command.path:
                reason = "A command has the same name, so the slash command runs that. Rename one."
                discovery.guard.journal.inventory.not_used(
                    "skill", f"/{skill.name}", skill.path, "shadowed", reason
                )
        self.commands = {command.name: command for command in candidates if command.user_invocable}
        """What the user may run as a slash command, by name. Skills are among them."""
        for name in sorted(TAKEN_NAMES.intersection(self.commands)):
            reason = "The workbench has a command of that name. For yours, write /my:NAME."
            discovery.guard.journal.inventory.not_used(
                "command name", f"/{name}", self.commands[name].path, "shadowed", reason
            )

    def expand(self, message: str, variables: Mapping[str, str]) -> str:
        """Returns the text that `/name arguments` stands for, and any other message as it is.

        Raises `UserError` for what looks like a command that does not exist.
        """
        invocation = _SLASH_COMMAND.fullmatch(message)
        if not invocation:
            return message
        name = invocation["name"].lower()
        # `/my:name` reaches a custom command whose name a built-in one has taken.
        # `/skill:name` is how pi spells it.
        bare_name = name.removeprefix("my:").removeprefix("skill:")
        if command := self.commands.get(name) or find_named(self.commands, bare_name):
            return command.filled_with(invocation["arguments"], variables)
        # A message may also start with a path, such as /etc.
        is_slip = is_meant_as_command(name, invocation["arguments"], self.commands)
        if is_slip and not Path("/", invocation["name"]).exists():
            hint = suggestion(f"/{name}", [f"/{known}" for known in self.commands], "")
            hint = f"{hint} {HOW_TO_SEND_ANYWAY}".lstrip()
            raise UserError(f"There is no command /{name} outside the workbench. {hint}")
        return message


def _rules_on_request(discovery: Discovery) -> Iterator[Skill]:
    """Yields Cursor's and Copilot's rules that no path brings in, the most specific first."""
    for file in reversed(list(standing_files(discovery, only_rules=True))):
        if file.when in ("described", "manual"):
            fields = {"description": file.description}
            rule = _from_front_matter(Skill, file.name, file.path, fields, file.text)
            yield replace(rule, model_invocable=file.when == "described")


def _read_skill(path: Path, _folder: Path) -> Skill:
    fields, body = read_front_matter(path)
    name = str(fields.get("name") or (path.parent.name if path.name == SKILL_FILE else path.stem))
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
        argument_names=tuple(as_list(fields.get("arguments"))),
    )


def _hint_as_written(hint: object) -> str:
    # YAML reads a hint such as `[file]` as a list.
    if isinstance(hint, list):
        return f"[{', '.join(map(str, hint))}]"
    return str(hint)
