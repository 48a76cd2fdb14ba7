"""Errors, text and files: what any part may use. It knows nothing else of Pilothouse."""
