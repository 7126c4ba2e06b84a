"""Reading and analysis of graphs. This package imports TensorFlow only to read an object that is already in memory."""
