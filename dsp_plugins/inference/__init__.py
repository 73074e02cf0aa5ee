"""Using a trained network: tiling, prediction and export."""
