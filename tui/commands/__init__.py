"""What the person can tell the workbench: slash commands, the actions of keys, and messages."""
