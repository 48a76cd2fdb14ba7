"""The tool that loads a skill's text."""

from collections.abc import Mapping

from pilothouse.core.base.errors import ToolError, UserError
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.base.text import one_line
from pilothouse.core.extensions.discovery import find_named
from pilothouse.core.extensions.skills import Skill
from pilothouse.core.tools.base import Arguments, CallContext, SessionTool, ToolOutput


class SkillArguments(Arguments):
    """The skill to load."""

    name: str
    offset: int = 0


class SkillTool(SessionTool[SkillArguments]):
    """Reads only files that were permitted when they were discovered."""

    name = "skill"
    effect = "none"
    arguments = SkillArguments

    def __init__(self, skills: Mapping[str, Skill]) -> None:
        self._skills = skills

    async def run(self, arguments: SkillArguments, context: CallContext) -> ToolOutput:
        skill = find_named(self._skills, arguments.name.strip().lower())
        if skill is None:
            hint = suggestion(arguments.name, self._skills, "")
            names = one_line(", ".join(self._skills))
            raise ToolError(f"There is no such skill. There are: {names}. {hint}".strip())
        try:
            body = skill.body(context.skill_variables())
        except UserError as error:
            raise ToolError(str(error)) from None
        return ToolOutput(_page(body, max(0, arguments.offset), context.output_limit))


def _page(body: str, offset: int, limit: int) -> str:
    """A skill that is too long for the window comes in order, so that no step of it is missed."""
    rest = body[offset:]
    if not rest:
        raise ToolError("The skill ends before that offset. Leave it out to load the start.")
    page = rest.encode(errors="replace")[:limit].decode(errors="ignore")
    if len(page) == len(rest):
        return rest
    page = page[: page.rfind("\n") + 1] or page
    return f"{page}\n[The window has no room for more. Go on with offset={offset + len(page)}.]"
