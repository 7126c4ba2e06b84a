"""Builds the values that models are run on: images, the user's feeds, and synthetic values for the rest."""
