"""What the person does in the Changes pane. `keys.py` routes each key to one of the others."""
