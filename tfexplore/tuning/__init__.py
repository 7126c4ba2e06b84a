"""Builds faster variants of a model, and compares models with each other."""
