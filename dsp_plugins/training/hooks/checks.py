"""Hooks that keep a run sound and repeatable."""

import math
import random
from typing import Any

import numpy as np
import torch
from mmengine.dist import all_reduce, broadcast
from mmengine.hooks import Hook

from ...errors import InputError

EPOCH_LOSS = "epoch_loss"


class TrainingDiverged(InputError):
    def __init__(self, symptom: str, runner: Any) -> None:
        super().__init__(
            f"{symptom} in epoch {runner.epoch + 1}, so training stopped. The checkpoints in "
            f"{runner.work_dir} are from before that. Lower the learning rate, or drop --amp."
        )


class TrainLossHook(Hook):
    """Stops on a loss that is not finite, and publishes each epoch's mean loss for schedules."""

    priority = "HIGH"

    def before_train(self, runner: Any) -> None:
        self._losses: list[float] = []

    def after_train_iter(self, runner: Any, batch_idx: int, data_batch: Any, outputs: dict) -> None:
        loss = outputs["loss"].detach().clone()
        all_reduce(loss, "mean")  # So that all ranks stop, or change their rate, together.
        self._losses.append(float(loss))
        if not math.isfinite(self._losses[-1]):
            raise TrainingDiverged(f"The loss turned {self._losses[-1]}", runner)

    def after_train_epoch(self, runner: Any) -> None:
        runner.message_hub.update_info(EPOCH_LOSS, float(np.mean(self._losses)))
        self._losses.clear()


class EpochSeedHook(Hook):
    """Seeds each epoch by its number, so that a resumed run draws what an unbroken one would."""

    priority = "HIGH"

    def before_train_epoch(self, runner: Any) -> None:
        seed = int(
            np.random.SeedSequence([runner.seed, runner.iter, runner.rank]).generate_state(1)[0]
        )
        for set_seed in (random.seed, np.random.seed, torch.manual_seed):
            set_seed(seed)
        # The sampler was built before a resumed seed was known.
        if runner.iter and hasattr(runner.train_dataloader.sampler, "seed"):
            broadcast(shared := torch.tensor(runner.seed))
            runner.train_dataloader.sampler.seed = int(shared)


class SameBuffersHook(Hook):
    """Validates with the first rank's norm statistics, which are those in the checkpoint."""

    def before_val(self, runner: Any) -> None:
        for buffer in runner.bare_model.buffers():
            broadcast(buffer)


class ClassCountHook(Hook):
    """Refuses a head, or a checkpoint, whose classes are not those of the data."""

    def before_train(self, runner: Any) -> None:
        self._check(runner, runner.train_dataloader.dataset)

    def before_val(self, runner: Any) -> None:
        self._check(runner, runner.val_dataloader.dataset)

    def before_test(self, runner: Any) -> None:
        self._check(runner, runner.test_dataloader.dataset)

    @staticmethod
    def _check(runner: Any, dataset: Any) -> None:
        classes = list(getattr(dataset, "metainfo", {}).get("classes", ()))
        head = getattr(runner.bare_model, "decode_head", None)
        if classes and head is not None and head.num_classes != len(classes):
            raise InputError(
                f"The data has {len(classes)} classes but the head has {head.num_classes}. "
                f"Set model.decode_head.num_classes={len(classes)}."
            )
        trained_on = list(runner.message_hub.get_info("checkpoint_classes") or classes)
        if classes and trained_on != classes:
            raise InputError(
                f"The checkpoint's classes are {trained_on}, but those of the data are {classes}."
            )
