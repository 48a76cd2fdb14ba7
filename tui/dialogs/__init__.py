"""What opens over a session's screen: the engine's questions, pickers and the set-up."""
