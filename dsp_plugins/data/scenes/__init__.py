"""Scans of rooms, buildings and landscapes, from raw points to a network's input."""
