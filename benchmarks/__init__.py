"""Our code against its peers, side by side in one run: ``python -m benchmarks``."""
