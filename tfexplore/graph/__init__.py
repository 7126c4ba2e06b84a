"""Graphs: reading, describing and drawing them. Nothing here imports TensorFlow into the kernel."""
