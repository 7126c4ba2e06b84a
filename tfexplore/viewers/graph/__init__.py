"""The viewers of a graph and of the differences between two graphs."""
