"""All that runs a graph in TensorFlow, private calls included. Only the worker imports this."""
