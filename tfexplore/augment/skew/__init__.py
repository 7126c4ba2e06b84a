"""Whether a model is served the pictures that it was trained on."""
