"""Symbols and calls in source files."""
