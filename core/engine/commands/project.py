"""Tells a client what was picked up from the project, for its first screen."""

import asyncio
from typing import Final

from pilothouse.core.base.paths import short_name
from pilothouse.core.base.text import clean
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.project import ProjectShown, RecentSession, ShowProject

_MOST_SESSIONS: Final = 5


async def show_project(runtime: Runtime, command: ShowProject) -> None:
    from pilothouse.core.session.listing import recent_sessions  # Late, for a quick start.

    shared = runtime.shared
    cwd = runtime.workspace.files.cwd
    worktree = runtime.journal.worktree
    listed_under = worktree.origin_cwd if worktree else cwd
    summaries = await asyncio.to_thread(
        recent_sessions, shared.pool.home.sessions, listed_under, _MOST_SESSIONS
    )
    sessions = [
        RecentSession(id=one.id, title=clean(one.title), status=one.status, updated=one.updated)
        for one in summaries
        if one.id != runtime.journal.session
    ]
    library = shared.skill_library
    instruction_files = shared.instructions.find().values()
    user_home = runtime.workspace.layout.home
    shown = ProjectShown(
        ticket=command.ticket,
        instructions=tuple(clean(short_name(path, cwd, user_home)) for path in instruction_files),
        skills=tuple(library.skills),
        commands=tuple(name for name in library.commands if name not in library.skills),
        servers=tuple(shared.settings.mcp),
        sessions=tuple(sessions),
    )
    runtime.journal.publish(shown)
