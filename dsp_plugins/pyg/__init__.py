"""The adapter for PyG."""
