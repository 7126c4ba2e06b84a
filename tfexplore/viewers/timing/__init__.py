"""The viewers for one profile, for a comparison of two, and for many runs."""
