"""The runner, with its hooks and optimisers."""
