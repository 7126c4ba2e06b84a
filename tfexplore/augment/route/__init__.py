"""Follows an image's pixels, and what travels with them, through a Program."""
