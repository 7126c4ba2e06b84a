"""Folds a graph into boxes, places and colours them, and writes the SVG."""
