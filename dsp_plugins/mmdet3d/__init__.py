"""Registers all that a config can name, in mmengine's root registries.

mmdet3d's own registries fall back to those, so this serves with or without mmdet3d:
``custom_imports = dict(imports=["dsp_plugins.mmdet3d"])``.
"""

from . import opencv  # isort: skip (before anything imports mmengine's visualizer)
from . import backbones, datasets, heads, metrics, necks, stock_data, tasks
from .engine.picture_hook import LabelPictureHook
from .engine.runner import DSPRunner

__all__ = [
    "DSPRunner",
    "LabelPictureHook",
    "backbones",
    "datasets",
    "heads",
    "metrics",
    "necks",
    "opencv",
    "stock_data",
    "tasks",
]
