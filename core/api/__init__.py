"""The Python API. Import its names from `pilothouse.core`."""
