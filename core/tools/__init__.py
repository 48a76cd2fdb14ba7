"""The tools that the model can call. Each has a module of its name, and `web` has two.

- `base` says what a tool is, `built_in` lists ours, and `toolbox` holds one agent's.
- `dialects` and `patch_command` turn other agents' calls into ours, and `claude_calls` ours into
  Claude Code's. `mark_check` refuses a call that would save one of our marks.
- `file_change`, `read_many`, `command_sightings` and `schemas` are parts of our tools.
- `function` makes a tool of a script's function, and `served` is the base of an MCP server's.
  `on_demand` chooses which of those are described, and `tool_search` finds the rest.
"""
