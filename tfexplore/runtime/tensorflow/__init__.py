"""Runs only in the worker. Every private TensorFlow call is here."""
