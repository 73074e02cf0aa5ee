"""Makes two runs of one seed differ only in what is being compared."""

from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.registry import MODELS

from ..loading import load_what_fits


class SameStartHook(Hook):
    """Starts every layer that a run shares with a baseline from the baseline's initial weights.

    A seed alone does not do that, since further layers draw further random numbers. The batches
    need no such help: each epoch is seeded afresh.

    Args:
        baseline: The config of the baseline's model.
    """

    priority = "HIGHEST"

    def __init__(self, baseline: dict) -> None:
        self.baseline = baseline

    def before_train(self, runner: Any) -> None:
        if runner._has_loaded:  # A checkpoint is the common start, or the run is being resumed.
            return
        torch.manual_seed(runner.seed)
        baseline = MODELS.build(self.baseline)
        baseline.init_weights()
        load_what_fits(runner.bare_model, baseline.state_dict())
