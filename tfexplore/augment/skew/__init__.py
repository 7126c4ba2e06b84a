"""Detects differences between the preprocessing in training and in serving."""
