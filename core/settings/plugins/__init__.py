"""Claude Code's plugins. Pilothouse uses those that are installed, and never installs one.

`finding.py` lists the enabled ones, `manifest.py` reads what each is made of, and `plugin.py` is
the result. Only the last is imported by a session that has no files of Claude Code's.
"""
