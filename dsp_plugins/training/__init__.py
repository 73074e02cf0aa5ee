"""Training on mmengine alone: the runner, hooks, optimisers, task models and metrics.

Importing this package registers them in mmengine's root registries.
"""

from . import opencv  # isort: skip (before anything imports mmengine's visualizer)
from . import checkpoint_scheme, datasets, metrics, muon, tasks
from .hooks import recipe
from .runner import DSPRunner

__all__ = [
    "DSPRunner",
    "checkpoint_scheme",
    "datasets",
    "metrics",
    "muon",
    "opencv",
    "recipe",
    "tasks",
]
