"""Benchmarks, run from a clone as `python -m benchmarks.NAME`. See docs/benchmarks.md."""
