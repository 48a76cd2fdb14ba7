"""Reports on the sales of a small shop."""
