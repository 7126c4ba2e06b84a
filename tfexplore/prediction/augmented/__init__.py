"""Runs a model on the images that an augmentation pipeline produces, for audits and for the stepper."""
