"""Benchmarks of speed and memory. Most are ratios to a baseline from the same run. See docs/benchmarks.md."""
