"""Flattens a graph into a Program, and analyses the Program without TensorFlow."""
