"""Runs graphs in TensorFlow. Only the worker imports this package."""
