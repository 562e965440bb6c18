"""Benchmarks that run the peers beside ltr: `python -m scripts.bench --help`."""
