"""A scratch project and a scripted model, for a full run without a key."""
