"""What Claude Code's `settings.json` files say about permissions and hooks.

`rules.py` puts their deny and ask rules in our terms. `hook_files.py` reads their hooks, each of
which is a `hook.py`, and `scripts.py` finds the project's files that those run. `matchers.py`
and `unused_keys.py` note what can have no effect here. `../claude_places.py` says where the files
lie, and without any this package is not imported.
"""
