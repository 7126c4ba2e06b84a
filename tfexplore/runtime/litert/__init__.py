"""Runs TFLite models in LiteRT. Only the worker imports this package."""
