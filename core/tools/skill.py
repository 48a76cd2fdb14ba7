from collections.abc import Mapping

from pilothouse.core.base.errors import ToolError, UserError
from pilothouse.core.extensions.skills import Skill
from pilothouse.core.tools.base import Arguments, CallContext, Tool, ToolOutput


class SkillArguments(Arguments):
    name: str


class SkillTool(Tool[SkillArguments]):
    name, effect, arguments = "skill", "none", SkillArguments

    def __init__(self, skills: Mapping[str, Skill]) -> None:
        self._skills = skills

    async def run(self, arguments: SkillArguments, context: CallContext) -> ToolOutput:
        if (skill := self._skills.get(arguments.name.strip().lower())) is None:
            raise ToolError(f"There is no such skill. There are: {', '.join(self._skills)}.")
        try:
            return ToolOutput(skill.body)
        except UserError as error:
            raise ToolError(str(error)) from None
