"""Estimators fitted on points."""
