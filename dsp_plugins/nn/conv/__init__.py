"""The local operators: convolutions over the neighbours of each point."""
