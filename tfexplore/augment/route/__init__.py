"""Follows an image, and the data that accompanies it, through a Program."""
