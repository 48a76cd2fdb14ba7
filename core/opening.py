"""Puts together the runtime of a new or a resumed session."""

from pilothouse.core.context.meter import ASSUMED_WINDOW, Meter
from pilothouse.core.context.tokens import preamble_tokens
from pilothouse.core.context.wording import system_prompt
from pilothouse.core.errors import UserError
from pilothouse.core.loop.ending import end_turn, withdraw_questions
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.plans.drafting import draft_from_file
from pilothouse.core.plans.folder import load_plan
from pilothouse.core.protocol.entries import ApprovalChanged, ModeChanged
from pilothouse.core.providers.presets import PRESETS
from pilothouse.core.session import store
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Questions
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.loading import load_settings
from pilothouse.core.tools.toolbox import Toolbox, built_in_tools
from pilothouse.core.workspace.checkpoints import Checkpoints
from pilothouse.core.workspace.files import Files
from pilothouse.core.workspace.repository import find_root
from pilothouse.core.workspace.shell import Shell, command_environment
from pilothouse.core.workspace.workspace import Workspace


def open_runtime(launch: Launch) -> Runtime:
    cwd = launch.cwd.resolve()
    root = find_root(cwd)
    loaded = load_settings(launch, root)
    plan = None if launch.plan is None else load_plan(cwd / launch.plan, str(launch.plan))
    settings, journal = loaded.settings, _open_journal(launch)
    resumed = bool(launch.resume or launch.latest)
    if (not resumed or "mode" in launch.options) and settings.mode != journal.state.mode:
        journal.record(ModeChanged(mode=settings.mode))
    if "approval" in launch.options and journal.state.approval not in (None, settings.approval):
        journal.record(ApprovalChanged(approval=settings.approval))
    if loaded.ignored:
        journal.notify(f"Ignoring {loaded.ignored}. Start with --trust to use it.", "warning")
    keys = {preset.key_variable or "" for preset in PRESETS.values()} - set(settings.pass_env)
    shell = Shell(cwd, command_environment(launch.environ, keys), journal.folder / "outputs")
    if not resumed and not shell.which("rg"):
        journal.notify("ripgrep is not installed, so searches are slower.")
    checkpoints = Checkpoints(
        root,
        Home.find(launch.environ).checkpoints,
        launch.environ,
        warn=lambda text: journal.notify(text, "warning"),
    )
    if plan:
        try:
            draft_from_file(journal, root, plan)
        except UserError:
            journal.close()
            raise
    toolbox, system = Toolbox(built_in_tools()), system_prompt(cwd)
    return Runtime(
        journal=journal,
        questions=Questions(journal, attended=launch.attended),
        settings=settings,
        workspace=Workspace(Files(cwd, root), shell, checkpoints),
        toolbox=toolbox,
        system=system,
        meter=Meter(
            preamble_tokens(system, toolbox.specs), settings.context_window or ASSUMED_WINDOW
        ),
        approve_plan=launch.approve_plan,
    )


def _open_journal(launch: Launch) -> Journal:
    sessions, cwd = Home.find(launch.environ).sessions, launch.cwd.resolve()
    if launch.resume:
        journal = Journal(store.named_log(sessions, launch.resume))
    elif launch.latest:
        journal = Journal(store.latest_log(sessions, cwd))
    else:
        journal = Journal(store.new_log(sessions))
        journal.begin(cwd)
        return journal
    journal.resume()
    if journal.state.in_turn:
        end_turn(journal, "interrupted", "Pilothouse ended in the middle of this turn.")
    withdraw_questions(journal)
    if journal.state.cwd not in (None, str(cwd)):
        journal.notify(
            f"This session began in {journal.state.cwd}, and goes on in {cwd}.", "warning"
        )
    return journal
