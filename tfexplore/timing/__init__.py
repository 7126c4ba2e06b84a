"""Timings: reading benchmark logs and traces, and charting them."""
