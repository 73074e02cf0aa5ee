"""The adapter for mmdet3d. Importing it registers all that a config can name.

Everything is registered in mmengine's root registries. mmdet3d's own fall back to those, so
``custom_imports = dict(imports=["dsp_plugins.mmdet3d"])`` serves with or without mmdet3d.

Example:
    >>> import torch
    >>> from mmengine.registry import MODELS
    >>> backbone = MODELS.build(dict(type="DSPointBackbone", frozen_stages=1))
    >>> backbone(torch.rand(2, 100, 3))["sa_features"][-1].shape
    torch.Size([2, 128, 100])
"""

from ..training import DSPRunner  # isort: skip (first, as it explains a broken OpenCV)
from . import backbones, heads, necks, scan_segmentor, stock_data

__all__ = ["DSPRunner", "backbones", "heads", "necks", "scan_segmentor", "stock_data"]
