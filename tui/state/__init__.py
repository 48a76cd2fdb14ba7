"""What the panes know of a session, folded from its events."""
