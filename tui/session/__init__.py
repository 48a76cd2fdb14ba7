"""One open session: its controller, its screen and its notifications."""
