"""Plotly figures, made from plain tables."""
