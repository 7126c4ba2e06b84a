"""Runs plans with TensorFlow. Only the worker imports this package."""
