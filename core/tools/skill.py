"""The tool that loads a skill's text."""

from collections.abc import Mapping

from pilothouse.core.base.errors import ToolError, UserError
from pilothouse.core.extensions.skills import Skill
from pilothouse.core.tools.base import Arguments, CallContext, SessionTool, ToolOutput


class SkillArguments(Arguments):
    """The skill to load."""

    name: str


class SkillTool(SessionTool[SkillArguments]):
    """Reads only files that were permitted when they were discovered."""

    name = "skill"
    effect = "none"
    arguments = SkillArguments

    def __init__(self, skills: Mapping[str, Skill]) -> None:
        self._skills = skills

    async def run(self, arguments: SkillArguments, context: CallContext) -> ToolOutput:
        skill = self._skills.get(arguments.name.strip().lower())
        if skill is None:
            raise ToolError(f"There is no such skill. There are: {', '.join(self._skills)}.")
        try:
            return ToolOutput(skill.body)
        except UserError as error:
            raise ToolError(str(error)) from None
