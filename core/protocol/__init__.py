"""All that crosses between the engine and its clients: commands in, events out."""
