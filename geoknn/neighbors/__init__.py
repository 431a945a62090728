"""Compiled geodesy, search and weighting. Arrays in, arrays out."""
