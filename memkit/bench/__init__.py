"""Measures recall across sessions. docs/benchmarks.md defines each figure and the file format."""
