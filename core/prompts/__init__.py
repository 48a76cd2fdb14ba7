"""What the engine says to the model, as text files, and their loader."""
