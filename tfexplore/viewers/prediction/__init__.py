"""The viewer of a model's predictions."""
