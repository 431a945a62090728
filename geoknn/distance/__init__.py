"""Attributes as extra axes of distance: their encoding and their learned scales."""
