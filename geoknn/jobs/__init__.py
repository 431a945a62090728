"""Whole tasks built on the estimators."""
