"""Folium pages and plots."""
