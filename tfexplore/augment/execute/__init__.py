"""Runs plans. Only the worker imports this."""
