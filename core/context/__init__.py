"""The model's context window: how full it is, what a compaction drops, and the summary left."""
