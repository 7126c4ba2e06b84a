"""Analyses of a graph. Each takes a Structure and returns plain data."""
