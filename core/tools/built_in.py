"""The tools that every session starts with."""

from pathlib import Path

from pilothouse.core.system.http_client import HttpClientFactory
from pilothouse.core.tools.apply_patch import ApplyPatch
from pilothouse.core.tools.ask_user import AskUser
from pilothouse.core.tools.base import AnyTool
from pilothouse.core.tools.bash import Bash
from pilothouse.core.tools.code import Code
from pilothouse.core.tools.edit import Edit
from pilothouse.core.tools.glob import Glob
from pilothouse.core.tools.grep import Grep
from pilothouse.core.tools.job import JobTool
from pilothouse.core.tools.plan_write import PlanWrite
from pilothouse.core.tools.read import Read
from pilothouse.core.tools.recall import Recall
from pilothouse.core.tools.report_blocker import ReportBlocker
from pilothouse.core.tools.switch_mode import SwitchMode
from pilothouse.core.tools.task_update import TaskUpdate
from pilothouse.core.tools.web import WebFetch
from pilothouse.core.tools.write import Write


def built_in_tools(http: HttpClientFactory, graphs_folder: Path | None) -> list[AnyTool]:
    """`graphs_folder` is where the code graph is kept. With None there is no graph."""
    tools: list[AnyTool] = [
        Read(outlines=graphs_folder is not None),
        Write(),
        Edit(),
        ApplyPatch(),
        Grep(),
        Glob(),
    ]
    if graphs_folder:
        tools.append(Code(graphs_folder))
    tools += [Bash(), JobTool(), Recall(), WebFetch(http)]
    tools += [AskUser(), PlanWrite(), TaskUpdate(), SwitchMode(), ReportBlocker()]
    return tools
