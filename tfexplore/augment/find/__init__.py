"""Finds the pipelines in a graph, and assembles the plan of each."""
