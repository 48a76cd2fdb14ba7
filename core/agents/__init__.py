"""Sub-agents: other runs of the same loop, each with a context and a log of its own."""
