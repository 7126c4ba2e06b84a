"""The modules that make_examples.py uses, one for each kind of example."""
