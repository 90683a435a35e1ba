"""Environments: making them, stepping them here or in workers, and their compiled twins."""
