"""Runs graphs of every format in the worker process."""
