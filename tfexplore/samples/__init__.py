"""The user's images, with their boxes, labels and masks."""
