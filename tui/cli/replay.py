"""`pilothouse replay`: plays a stored session back in the workbench."""

import argparse
from collections.abc import Mapping

from pilothouse.core.session.replay import Replay
from pilothouse.core.session.store import choose_log
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.loading import load_settings
from pilothouse.core.system.repository import find_root
from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.arguments import working_folder
from pilothouse.tui.cli.full_screen import open_workbench, require_terminal


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    options = {"theme": args.theme} if args.theme else {}
    launch = Launch(working_folder(), environ, options)
    log = choose_log(Home.find(environ).sessions, args.id, launch.cwd)
    require_terminal()
    replay = Replay(log, load_settings(launch, find_root(launch.cwd.resolve())).settings)

    async def connect(_: Launch) -> Replay:
        return replay

    app = open_workbench(launch, connect, replay=replay)
    return app.return_code or exit_codes.DONE
