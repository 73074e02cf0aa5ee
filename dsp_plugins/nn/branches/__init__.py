"""The global branches of the dual-scale layers, and the exchanges between branches."""
