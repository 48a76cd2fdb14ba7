"""Finds, starts and talks to an engine in another process.

| Modules | Do |
|---|---|
| `launching`, `spawn`, `sockets` | Choose a session and its options; start its engine; reach it |
| `remote` | Is the connection, which outlasts the engine's death |
| `sending`, `old_engines` | Get the answer to one command, even from an engine of release 0.1.0 |
| `background`, `visiting` | Hand over work and leave; peek, or send one command |
| `board`, `finding` | List sessions' cards; search what was said in them |
| `process_log` | Opens the debug log of a client's or an engine's process |
"""
