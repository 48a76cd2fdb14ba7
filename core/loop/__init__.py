"""A turn: steps, batches and gates."""
