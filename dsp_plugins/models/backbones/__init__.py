"""Backbones, which turn points into levels of features."""
