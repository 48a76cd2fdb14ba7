"""`pilothouse demo`: a scripted model at work on a scratch project."""

import argparse
import asyncio
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Final

from pilothouse.core.demo.model import SCRIPT, ScriptedModel
from pilothouse.core.demo.scratch import scratch_launch
from pilothouse.core.engine.engine import Engine
from pilothouse.core.protocol.commands import Submit
from pilothouse.core.settings.launch import Launch
from pilothouse.themes.loader import Theme
from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.full_screen import first_theme, is_at_a_terminal, open_workbench

LABEL: Final = "Demo: the model is scripted. The engine, the tools and the checks are real."


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    if args.headless or args.json or not is_at_a_terminal():
        return _print_demo(environ, as_json=args.json)
    return show_demo(environ, first_theme(args.theme, environ))


def show_demo(environ: Mapping[str, str], theme: Theme) -> int:
    async def connect(launch: Launch) -> Engine:
        # In this process, since the scratch folder does not outlive the screen either.
        return Engine(launch, ScriptedModel(pace=1))

    with scratch_launch(environ, attended=True) as scratch:
        launch = replace(scratch, options={**scratch.options, "theme": theme.id})
        app = open_workbench(launch, connect, SCRIPT["request"], theme=theme, banner=LABEL)
    return app.return_code or exit_codes.DONE


def _print_demo(environ: Mapping[str, str], *, as_json: bool) -> int:
    from pilothouse.tui.cli.headless import run_headless

    print(LABEL, file=sys.stderr)
    request = Submit(text=SCRIPT["request"])
    model = ScriptedModel(pace=0)
    with scratch_launch(environ, attended=False) as launch:
        return asyncio.run(run_headless(launch, request, as_json=as_json, model=model))
