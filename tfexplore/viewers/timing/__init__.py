"""The viewers of one run, of two and of many."""
