"""Faults that the steps of a single run show."""
