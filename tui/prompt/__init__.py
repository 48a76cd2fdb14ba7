"""The box that the person types in."""
