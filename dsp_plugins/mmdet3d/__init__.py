"""Registers all that a config can name, in mmengine's root registries.

mmdet3d's own registries fall back to those, so this serves with or without mmdet3d:
``custom_imports = dict(imports=["dsp_plugins.mmdet3d"])``.
"""

from . import opencv  # isort: skip (before anything imports mmengine's visualizer)
from . import backbones, datasets, fragmentation, heads, metrics, necks, stock_data, tasks
from .engine import checkpoint_scheme, muon, recipe_hooks
from .engine.runner import DSPRunner

__all__ = [
    "DSPRunner",
    "backbones",
    "checkpoint_scheme",
    "datasets",
    "fragmentation",
    "heads",
    "metrics",
    "muon",
    "necks",
    "opencv",
    "recipe_hooks",
    "stock_data",
    "tasks",
]
