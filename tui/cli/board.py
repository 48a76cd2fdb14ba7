"""`pilothouse board`: opens the window on the board, with no session and no engine of its own."""

import argparse
from collections.abc import Mapping
from typing import TYPE_CHECKING

from pilothouse.core.settings.launch import Launch
from pilothouse.core.system.repository import find_root
from pilothouse.tui.cli.arguments import options_from, working_folder
from pilothouse.tui.cli.full_screen import first_theme, require_terminal
from pilothouse.tui.cli.workbench import show_window

if TYPE_CHECKING:
    from pilothouse.tui.app import Workbench
    from pilothouse.tui.board.screen import BoardScreen


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    """The options are for the runs that are started from the board."""
    require_terminal("The board", "pilothouse sessions")
    from pilothouse.core.settings.loading import load_settings, with_pinned_trust

    options = options_from(args, environ)
    launch = Launch(working_folder(), environ, options, trust=args.trust, debug=args.debug)
    root = find_root(launch.cwd.resolve())
    launch = with_pinned_trust(launch, root)
    # No engine is there to read the keys and the theme, or to refuse a bad option.
    settings = load_settings(launch, root).settings
    theme = first_theme(args.theme, {**environ, "PILOTHOUSE_THEME": settings.theme})

    def make_board(app: "Workbench") -> "BoardScreen":
        from pilothouse.core.client.process_log import open_process_log

        open_process_log(environ, debug=args.debug)
        return app.begin_with_board(launch, settings.keys, shows_all=args.all)

    return show_window(launch, [], theme=theme, cover=make_board)
