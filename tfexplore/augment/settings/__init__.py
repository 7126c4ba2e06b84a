"""Finds and edits the constants that control a pipeline's steps and decisions."""
