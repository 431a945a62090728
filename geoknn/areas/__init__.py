"""Figures per area, spread to the places inside them."""
