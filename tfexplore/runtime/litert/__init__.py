"""Runs TFLite models with LiteRT, only in the worker. Every private or C call to it is here."""
