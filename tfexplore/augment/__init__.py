"""Augmentation: finding a pipeline in a graph, and running it on the user's images."""
