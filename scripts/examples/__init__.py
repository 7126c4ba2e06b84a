"""The parts of make_examples.py, one for each kind of example."""
