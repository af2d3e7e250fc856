"""Benchmarks: `python -m benchmarks [NAMES]`. They are not part of the wheel."""
