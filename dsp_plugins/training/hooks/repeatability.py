"""Hooks that make a resumed or distributed run give the results of a plain one."""

import random
from typing import Any

import numpy as np
import torch
from mmengine.dist import broadcast
from mmengine.hooks import Hook


class EpochSeedHook(Hook):
    """Seeds each epoch by its number, so that a resumed run draws what an unbroken one would."""

    priority = "HIGH"

    def before_train_epoch(self, runner: Any) -> None:
        _seed_from(runner.seed, runner.iter, runner.rank)
        # The sampler was built before a resumed seed was known.
        if runner.iter and hasattr(runner.train_dataloader.sampler, "seed"):
            broadcast(shared := torch.tensor(runner.seed))
            runner.train_dataloader.sampler.seed = int(shared)

    def before_test(self, runner: Any) -> None:
        # mmdet3d's windows draw points at random. Building a network must not change which.
        _seed_from(runner.seed, runner.rank)


class SameBuffersHook(Hook):
    """Validates with the first process's batch statistics, which are those in the checkpoint."""

    def before_val(self, runner: Any) -> None:
        for buffer in runner.bare_model.buffers():
            broadcast(buffer)


def _seed_from(*numbers: int) -> None:
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    for set_seed in (random.seed, np.random.seed, torch.manual_seed):
        set_seed(seed)
