"""Measurements of ported programs. `python -m benchmarks --help` lists them."""
