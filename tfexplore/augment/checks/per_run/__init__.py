"""The rules that detect a problem from the steps of a single run."""
