"""What the model is shown: prompts, the token meter and compaction."""
