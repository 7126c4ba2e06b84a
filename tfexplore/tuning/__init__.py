"""Makes a model faster, and proves that it is still the same."""
