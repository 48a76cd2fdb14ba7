"""The box that the person types in, its history, and the stored copy of what is typed."""
