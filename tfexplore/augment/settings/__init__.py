"""The numbers behind a pipeline's steps and decisions: finding them, and changing them."""
