"""Finds the augmentation pipelines in a graph, runs them on the user's images, and checks them."""
