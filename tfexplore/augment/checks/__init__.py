"""What can be wrong with a pipeline, one file a rule."""
