"""Runs graphs, through a Backend in the worker."""
