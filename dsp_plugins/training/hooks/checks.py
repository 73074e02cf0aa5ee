"""Hooks that stop a run whose results would be wrong."""

import math
from typing import Any

import numpy as np
import torch
from mmengine.dist import all_reduce
from mmengine.hooks import Hook

from ...data import Preprocessing
from ...errors import InputError
from ..datasets import own_datasets
from ..stock_preprocessing import stock_preprocessing

EPOCH_LOSS = "epoch_loss"


class TrainingDiverged(InputError):
    """The loss or the weights are no longer finite."""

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
        all_reduce(loss, "mean")  # All processes must stop, or change their rate, together.
        self._losses.append(float(loss))
        if not math.isfinite(self._losses[-1]):
            raise TrainingDiverged(f"The loss turned {self._losses[-1]}", runner)

    def after_train_epoch(self, runner: Any) -> None:
        runner.message_hub.update_info(EPOCH_LOSS, float(np.mean(self._losses)))
        self._losses.clear()


class FiniteScoresHook(Hook):
    """Stops an evaluation whose class scores are NaN, which would count as the first class."""

    def after_val_iter(self, runner: Any, batch_idx: int, data_batch: Any, outputs: Any) -> None:
        for output in outputs:
            # mmdet3d's segmentors return their scores inside a data sample.
            scores = getattr(getattr(output, "pts_seg_logits", None), "pts_seg_logits", output)
            if isinstance(scores, torch.Tensor) and scores.isnan().any():
                raise InputError(
                    "The network's scores are NaN, so it cannot be evaluated. Its weights are "
                    "damaged or have diverged, or --amp overflows on this data."
                )

    after_test_iter = after_val_iter


class MatchingDataHook(Hook):
    """Prepares every data set as the training data was, and refuses one that does not match.

    The data must have as many classes as the head. If a checkpoint is scored or resumed, the data
    must also have its class names and its preprocessing settings.
    """

    priority = "HIGH"

    def __init__(self) -> None:
        self._trained_with: Preprocessing | None = None

    def before_train(self, runner: Any) -> None:
        self._match(runner, runner.train_dataloader.dataset)
        for dataset in own_datasets(runner.train_dataloader.dataset)[:1]:
            self._trained_with = dataset.preprocessing
        if runner.val_loop is not None:
            self._match(runner, runner.val_dataloader.dataset)

    def before_val(self, runner: Any) -> None:
        if self._trained_with is None:  # Otherwise it was matched before training.
            self._match(runner, runner.val_dataloader.dataset)

    def before_test(self, runner: Any) -> None:
        self._match(runner, runner.test_dataloader.dataset)

    def _match(self, runner: Any, dataset: Any) -> None:
        record = runner.loaded_record or {}
        _check_classes(runner, dataset, record.get("class_names"))
        fields = record.get("preprocessing")
        recorded = Preprocessing.from_plain(fields) if fields else None
        parts = own_datasets(dataset)
        if trained_with := self._trained_with or recorded:
            for part in parts:
                part.prepare_as(trained_with)
        if recorded and not self._trained_with:
            for part in parts:
                _check_preprocessing(recorded, part.preprocessing)
            if not parts and (stock := stock_preprocessing(runner.cfg)):
                _check_preprocessing(recorded, stock)


def _check_classes(runner: Any, dataset: Any, trained_on: list[str] | None) -> None:
    classes = list(getattr(dataset, "metainfo", {}).get("classes", ()))
    head = getattr(runner.bare_model, "decode_head", None)
    if classes and head is not None and head.num_classes != len(classes):
        raise InputError(
            f"The data has {len(classes)} classes but the head has {head.num_classes}. "
            f"Set model.decode_head.num_classes={len(classes)}."
        )
    if classes and trained_on and list(trained_on) != classes:
        raise InputError(
            f"The checkpoint's classes are {list(trained_on)}, but those of the data are {classes}."
        )


def _check_preprocessing(trained: Preprocessing, configured: Preprocessing) -> None:
    differences = "; ".join(
        f"{name} is {new!r} but was {old!r} in training"
        for name, (old, new) in trained.differences(configured).items()
    )
    if differences:
        raise InputError(
            f"The config's data does not match the checkpoint: {differences}. "
            "Use the config that was saved beside the checkpoint."
        )
