"""Fitted models as files. docs/saving.md describes the format, which every release must open."""
