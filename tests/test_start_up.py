"""What a plain run loads. Imports are most of the time to its first request, and of its memory."""

from fnmatch import fnmatchcase

from support.script import says

ONLY_WHEN_USED = """
    core.settings.plugins* core.engine.plugin_access
    core.settings.claude core.settings.claude.* core.settings.claude_servers core.settings.foreign
    core.loop.claude* core.tools.claude_calls tui.cli.claude_rules
    core.extensions.copilot_tools core.extensions.passed_over
    core.extensions.rule_fields core.extensions.path_patterns
    core.plans.foreign* core.plans.loading core.plans.dialect core.plans.scanner
    core.mcp* core.engine.mcp_servers core.engine.commands.servers core.loop.server_mentions
    core.tools.on_demand core.tools.load_tools
    tui.editors* tui.app
    core.engine.commands.occasional core.changes* core.ship* core.worktrees*
    core.web* core.providers.search* core.agents.reviewers core.workspace.views
"""
HEAVY_LIBRARIES = """
    acp bs4 chardet click genai_prices httpx2 jsonschema keyring markdown_it mcp PIL pygments pypdf
    rich textual wcmatch yaml
"""
MOST_OF_OUR_MODULES = 455
"""Raise it only for a module that every run needs. Import any other where it is first used."""


def test_a_plain_run_loads_nothing_that_it_does_not_use(bench, server):
    server.will(says("OK."))
    bench.commit_all()
    bench.environ["PYTHONPROFILEIMPORTTIME"] = "1"
    run = bench.headless("go")
    assert run.returncode == 0, run.stderr
    loaded = {line.split()[-1] for line in run.stderr.splitlines() if line.startswith("import")}
    ours = {name.removeprefix("pilothouse.") for name in loaded if name.startswith("pilothouse.")}

    assert "core.engine.dispatcher" in ours
    patterns = ONLY_WHEN_USED.split()
    unused = [name for name in ours if any(fnmatchcase(name, one) for one in patterns)]
    assert sorted(unused) == []
    assert sorted(loaded.intersection(HEAVY_LIBRARIES.split())) == []
    assert len(ours) <= MOST_OF_OUR_MODULES
