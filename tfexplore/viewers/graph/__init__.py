"""The viewers of a graph and of a diff."""
