"""The adapter for mmdet3d. Importing it registers all that a config can name.

Everything is registered in mmengine's root registries. mmdet3d's own fall back to those, so
``custom_imports = dict(imports=["dsp_plugins.mmdet3d"])`` serves with or without mmdet3d.
"""

from ..training import DSPRunner  # isort: skip (first, as it explains a broken OpenCV)
from . import backbones, heads, necks, scan_segmentor, stock_data

__all__ = ["DSPRunner", "backbones", "heads", "necks", "scan_segmentor", "stock_data"]
