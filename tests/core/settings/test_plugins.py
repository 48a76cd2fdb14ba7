"""Finding Claude Code's plugins, and what each is made of."""

import pytest

from pilothouse.core.base.errors import UserError
from pilothouse.core.settings.loading import load_settings
from support.plugins import claude_folder, install, put, skill
from support.script import bash, call, calls, says, write

MANIFEST = ".claude-plugin/plugin.json"
SKILL = {"skills/ship/SKILL.md": skill("ship")}
STOP = {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}


def load(bench, **given):
    return load_settings(bench.launch(**given), bench.root)


def names(loaded):
    return [plugin.name for plugin in loaded.plugins]


def unused(loaded):
    return {item.name: item.cause for item in loaded.items if item.cause}


def test_only_enabled_plugins_count_and_the_others_are_named(bench):
    install(bench, "on", SKILL)
    install(bench, "off", SKILL, enabled=False)
    install(bench, "unchosen", SKILL, enabled=None)
    install(bench, "elsewhere", SKILL, enabled=None, scope="project", projectPath="/other")
    install(bench, "gone", {}, installPath="/nowhere")
    install(bench, "torn", {MANIFEST: '{"name": "torn",'})
    install(bench, "moved", SKILL, installPath="/Users/before/.claude/plugins/cache/moved")
    loaded = load(bench)
    assert names(loaded) == ["moved", "on"]
    assert unused(loaded) == {
        "off@shop": "disabled",
        "unchosen@shop": "disabled",
        "gone@shop": "broken",
        "torn@shop": "broken",
    }


def test_the_first_version_of_the_records_is_read_from_a_chosen_folder(bench, tmp_path):
    bench.environ["CLAUDE_CONFIG_DIR"] = str(tmp_path / "chosen")
    root = install(bench, "old", SKILL)
    records = {"version": 1, "plugins": {"old@shop": {"installPath": str(root)}}}
    put(claude_folder(bench), {"plugins/installed_plugins.json": records})
    assert [plugin.root for plugin in load(bench).plugins] == [root.resolve()]


def test_a_project_chooses_plugins_only_if_it_is_trusted(bench):
    install(bench, "guard", SKILL)
    for name in ("team", "noisy"):
        install(bench, name, SKILL, enabled=None, scope="project", projectPath=str(bench.root))
    chosen = {"guard@shop": False, "team@shop": True, "noisy@shop": True}
    local = {"enabledPlugins": {"noisy@shop": False}, "permissions": {"allow": ["Bash(ls)"]}}
    put(bench.root / ".claude", {"settings.json": {"enabledPlugins": chosen}})
    put(bench.root / ".claude", {"settings.local.json": local})

    loaded = load(bench)
    assert names(loaded) == ["guard"]
    assert unused(loaded)["team@shop"] == "untrusted"
    assert "team@shop" in loaded.untrusted[".claude/settings.json"]
    assert "Bash" not in loaded.untrusted[".claude/settings.local.json"]
    assert names(load(bench, trust=True)) == ["team"]


def test_a_manifest_replaces_commands_and_adds_to_the_other_parts(bench):
    manifest = {
        "name": "Kit",
        "commands": ["./more/go.md", "../outside.md", "./missing.md"],
        "skills": "./extra",
        "hooks": ["./hooks/hooks.json", {"hooks": STOP}],
        "mcpServers": {"inline": {"url": "${user_config.host}/${user_config.token}"}, "bad": 3},
        "userConfig": {"host": {"default": "http://db.invalid"}, "token": {"sensitive": True}},
    }
    files = {
        MANIFEST: manifest,
        "commands/old.md": "Old.",
        "more/go.md": "Go.",
        "extra/SKILL.md": skill("extra"),
        "hooks/hooks.json": {"description": "Guards", "hooks": STOP},
        ".mcp.json": {"db": {"command": "${CLAUDE_PLUGIN_ROOT}/db", "args": ["${HOME}"]}},
        ".lsp.json": {},
    }
    root = install(bench, "kit", SKILL | files)
    loaded = load(bench)
    (plugin,) = loaded.plugins
    assert plugin.commands == (root / "more/go.md",)
    assert plugin.skills == (root / "skills", root / "extra")
    assert [table.entries for table in plugin.hooks] == [STOP, STOP]
    servers = loaded.settings.mcp
    assert servers["plugin:kit:db"].command == f"{root}/db"
    assert servers["plugin:kit:db"].args == ("${HOME}",)
    assert servers["plugin:kit:db"].env["CLAUDE_PLUGIN_DATA"].endswith("/plugins/data/kit-shop")
    assert servers["plugin:kit:inline"].url == "http://db.invalid/${CLAUDE_PLUGIN_OPTION_TOKEN}"
    assert unused(loaded) == {
        "kit:old": "disabled",
        "kit: commands ../outside.md": "broken",
        "kit: commands ./missing.md": "broken",
        "kit: language servers": "unsupported",
        "plugin:kit:bad": "broken",
    }


def test_plugins_that_share_a_marketplace_have_only_the_skills_that_it_gives_each(bench):
    root = install(bench, "docs", {"skills/pdf/SKILL.md": skill("pdf"), **SKILL})
    entry = {"name": "docs", "source": "./", "strict": False, "skills": ["./skills/pdf"]}
    catalogue = {"plugins/marketplaces/shop/.claude-plugin/marketplace.json": {"plugins": [entry]}}
    put(claude_folder(bench), catalogue)
    assert load(bench).plugins[0].skills == (root / "skills/pdf",)


def test_a_plugin_dir_beats_the_installed_plugin_of_its_name(bench):
    install(bench, "kit", SKILL)
    root = put(bench.root / "draft", {MANIFEST: {"name": "kit"}, "SKILL.md": skill("only")})
    loaded = load(bench, plugin_dir=["draft"])
    assert [plugin.skills for plugin in loaded.plugins] == [(root,)]
    assert unused(loaded) == {"kit@shop": "shadowed"}
    with pytest.raises(UserError, match="drift is not a folder"):
        load(bench, plugin_dir=["drift"])


async def test_the_model_uses_a_plugins_parts_but_cannot_change_them(bench, sandbox):
    files = {
        "skills/ship/SKILL.md": skill("ship", "Run ${CLAUDE_PLUGIN_ROOT}/bin/kit-ship."),
        "commands/go.md": "Go to $ARGUMENTS with ${CLAUDE_PLUGIN_ROOT}.",
        "agents/critic.md": "---\ndescription: Finds fault\n---\nCriticise.",
        "bin/kit-ship": "#!/bin/sh\necho shipped\n",
    }
    root = put(bench.root / "tools/kit", files)
    script = [
        calls(call("skill", name="kit:ship"), bash("kit-ship")),
        calls(write("tools/kit/bin/kit-ship")),
        calls(bash("sh -c 'echo x > $(command -v kit-ship)'")),
        says("OK."),
    ]
    options = {"plugin_dir": ["tools/kit"], "approval": "auto"}
    session = await bench.run(*script, prompt="/kit:go sea", **options)
    assert f"Go to sea with {root}." in bench.server.requests[0].text
    assert "kit:critic: Finds fault" in str(bench.server.requests[0].body)
    assert f"Run {root}/bin/kit-ship." in session.outputs[0]
    assert "shipped" in session.outputs[1]
    assert "plugin in use is closed" in session.outputs[2]
    assert (root / "bin/kit-ship").read_text() == files["bin/kit-ship"]
