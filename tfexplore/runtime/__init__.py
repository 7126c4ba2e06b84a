"""Executes graphs. Only the modules that say so import TensorFlow, and those run in the worker."""
