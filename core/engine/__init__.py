"""One session's engine: it puts the parts together, and handles each command.

| Module | Does |
|---|---|
| `engine`, `dispatcher`, `commands` | The queue of commands; who handles each; the handlers |
| `opening`, `terms`, `moving`, `takeover` | Opens a session, with what it keeps from before |
| `assembly`, `workspace_assembly`, `plugin_access` | Builds its parts from the settings |
| `model_choice`, `mcp_servers` | Its models, and its MCP servers |
| `own_worktree`, `worktree_setup`, `landing` | Its worktree, from the making to the landing |
| `reloading`, `reload_changes` | `/reload` |
| `inventory_report`, `unused_pointer` | Says which of the user's files are used |
| `keep_awake`, `saving`, `queued_interrupts` | Small duties beside the turns |
| `doctor`, `verify`, `offline_undo` | The work of `pilothouse doctor`, `verify` and `undo` |
"""
