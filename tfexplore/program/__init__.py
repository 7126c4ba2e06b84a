"""A graph flattened into a Program, and all that can be told of one without TensorFlow."""
