"""Runs a pipeline many times on a data set, and measures what it does."""
