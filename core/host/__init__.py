"""The engine's own process, and the socket that clients reach it by."""
