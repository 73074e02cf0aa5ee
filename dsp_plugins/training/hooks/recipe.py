"""Parts of a recipe that are timed by the share of the run, so that they fit any length."""

from collections.abc import Sequence
from typing import Any

from mmengine.hooks import EMAHook, Hook
from mmengine.registry import HOOKS

from ...data import Sample
from ...errors import InputError, check_positive


@HOOKS.register_module()
class AverageWeightsHook(EMAHook):
    """Scores and saves the mean of the weights over the last steps of a run.

    Args:
        share: The share of the steps to average over, above 0 and at most 1. The default is 0.1.
    """

    def __init__(self, share: float = 0.1) -> None:
        if not 0 < share <= 1:
            raise InputError(f"share must be above 0 and at most 1, but it is {share}.")
        super().__init__("StochasticWeightAverage", update_buffers=True)
        self.share = share

    def before_train(self, runner: Any) -> None:
        # In a resumed run that was made longer, the mean so far counts only for the steps that
        # are still among the last.
        self.ema_model.steps.clamp_(max=max(0, runner.iter - self._first_step(runner)))

    def after_train_iter(self, runner: Any, *args: Any, **kwargs: Any) -> None:
        if runner.iter >= self._first_step(runner):
            self.ema_model.update_parameters(self.src_model)

    def after_train(self, runner: Any) -> None:
        self._swap_ema_parameters()  # So that the model in memory is the one that was saved.

    def before_save_checkpoint(self, runner: Any, checkpoint: dict) -> None:
        if self.ema_model.steps:
            super().before_save_checkpoint(runner, checkpoint)

    def after_load_checkpoint(self, runner: Any, checkpoint: dict) -> None:
        if runner._resume and "ema_state_dict" in checkpoint:
            super().after_load_checkpoint(runner, checkpoint)

    def _swap_ema_parameters(self) -> None:
        if self.ema_model.steps:  # Before that, there is no mean.
            super()._swap_ema_parameters()

    def _first_step(self, runner: Any) -> int:
        """It is worked out at every step, as a run with a time limit revises ``max_iters``."""
        return min(round((1 - self.share) * runner.max_iters), runner.max_iters - 1)


@HOOKS.register_module()
class CoarseToFineHook(Hook):
    """Trains on random subsets of each cloud at first, which is quicker and overfits less.

    Args:
        num_points: The largest number of points per cloud in each early stage. After the last
            stage, clouds keep all of their points.
        until: The share of the steps at which each of those stages ends.
    """

    def __init__(self, num_points: Sequence[int], until: Sequence[float]) -> None:
        if len(num_points) != len(until) or list(until) != sorted(until):
            raise InputError("until must rise, and have one entry for each of num_points.")
        check_positive(num_points=min(num_points, default=1))
        self.stages = list(zip(num_points, until, strict=True))

    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: list[Sample]) -> None:
        for count, end in self.stages:
            if runner.iter < end * runner.max_iters:
                data_batch[:] = [sample.drawn(count) for sample in data_batch]
                return
