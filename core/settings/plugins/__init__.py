"""Claude Code's plugins. Pilothouse uses those that are installed, and never installs one.

`finding.py` lists the enabled ones, `manifest.py` reads what each is made of, and `plugin.py` is
the result. `servers.py` turns its MCP servers into settings. A session with no `--plugin-dir` and
no files of Claude Code's imports none of them.
"""
