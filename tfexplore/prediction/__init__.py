"""Finds out how to feed a model, runs it on images, and decodes and scores its outputs."""
