"""One session's engine: it puts the parts together, and handles each command."""
