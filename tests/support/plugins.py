"""Installs plugins in a scratch home, laid out as Claude Code does it."""

import json
from pathlib import Path


def skill(name, body="Do it."):
    return f"---\nname: {name}\ndescription: About {name}\n---\n{body}\n"


def put(folder, files):
    """Writes files by their names. What is not a text is written as JSON."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        if path.parent.name == "bin":
            path.chmod(0o755)
    return folder


def claude_folder(bench):
    return Path(bench.environ.get("CLAUDE_CONFIG_DIR") or Path(bench.environ["HOME"], ".claude"))


def install(bench, name, files, *, enabled=True, **record):
    """Returns the plugin's folder. With `enabled=None`, the user's settings do not name it."""
    claude = claude_folder(bench)
    root = put(claude / "plugins/cache/shop" / name / "1.0.0", files)
    record = {"scope": "user", "installPath": str(root), "version": "1.0.0", **record}
    _add(claude, "plugins/installed_plugins.json", "plugins", {f"{name}@shop": [record]})
    if enabled is not None:
        _add(claude, "settings.json", "enabledPlugins", {f"{name}@shop": enabled})
    return root


def _add(folder, name, key, entries):
    path = folder / name
    content = json.loads(path.read_text()) if path.exists() else {}
    put(folder, {name: content | {key: content.get(key, {}) | entries}})
