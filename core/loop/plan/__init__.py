"""A plan within a turn: drafts, their approval, and progress between steps."""
