"""Small helpers that know nothing about TensorFlow."""
