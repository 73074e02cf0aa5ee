"""Using a trained network: tiling, prediction, export and pictures."""
