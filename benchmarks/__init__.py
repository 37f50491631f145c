"""Measurements of speed and memory. Each is run as `python -m benchmarks.NAME`, on a quiet machine."""
