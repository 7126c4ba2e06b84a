"""Plotly figures of timing tables."""
