"""A training loop that fits a config's whole schedule into a given wall time."""

import math
import time
from collections import deque
from collections.abc import Iterator
from itertools import count
from statistics import median
from typing import Any

import torch
from mmengine.dist import all_reduce
from mmengine.hooks import ParamSchedulerHook
from mmengine.runner import EpochBasedTrainLoop, IterBasedTrainLoop
from mmengine.runner.amp import autocast

from ..data import Sample, Scene
from ..errors import InputError
from .schedule import Schedule

_EXIT_SECONDS = 2.0  # For printing the results and for Python to exit.
_SAFETY_FACTOR = 1.2  # On the estimated time of the final save and validation.
# The following are shares of the wall time.
_MOST_FOR_SAVING = 0.05
_MOST_FOR_EARLY_VALIDATION = 0.1
_MOST_FOR_FINAL_VALIDATION = 1 / 3
_MOST_FOR_TIMING_VALIDATION = 0.01
_MOST_FOR_WARM_UP = 0.05


class TimedTrainLoop(EpochBasedTrainLoop):
    """Trains for a number of minutes, with the config's schedule stretched or compressed to fit.

    After each step, the run's ``progress`` grows by that step's share of the time that is left, so
    it reaches 1 on time even if the machine's speed changes. The schedulers follow it, and an
    epoch is an equal share of it. ``max_iters`` is kept at ``iter / progress``, so hooks that are
    timed by the share of the steps need no change.

    Args:
        runner: The runner. Its ``started_at`` is when the time began to count.
        planned: The loop that the config describes.
        minutes: The wall time of the whole run, summed over any resumed parts.
    """

    PROGRESS_KEY = "minutes_done_and_planned"  # In the message hub, which checkpoints carry.

    def __init__(self, runner: Any, planned: Any, minutes: float) -> None:
        if isinstance(minutes, str) or not 0 < minutes < math.inf:
            raise InputError(f"minutes must be a positive number, but it is {minutes!r}.")
        if type(planned) not in (EpochBasedTrainLoop, IterBasedTrainLoop):
            raise InputError(
                f"minutes cannot time a {type(planned).__name__}, only mmengine's own two loops. "
                "Remove minutes, or the type of train_cfg."
            )
        super().__init__(runner, planned.dataloader, planned.max_epochs)
        self.minutes = minutes
        self.progress = 0.0
        self.planned_iters = self._max_iters = planned.max_iters
        self.epoch_length = planned.max_iters // planned.max_epochs
        self.by_epoch = isinstance(planned, EpochBasedTrainLoop)
        unit = self.epoch_length if self.by_epoch else 1
        self._val_every = planned.val_interval * unit
        self._val_from = planned.val_begin * unit
        self._deadline = 60.0 * minutes
        self._seconds = {"train": 0.0, "save": 0.0, "val": 0.0}
        self._step_seconds = 0.0
        self._save_estimate = 0.5
        self._val_estimate = 0.0
        self._pace_at_estimate = math.inf
        self._paces: deque[float] = deque(maxlen=15)  # Seconds per point, in the latest steps.
        self._validates = True

    @property
    def position(self) -> int:
        """The step of the config's own schedule that the run has reached."""
        return math.floor(self.progress * self.planned_iters + 1e-6)

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._deadline - (time.monotonic() - self.runner.started_at))

    def resume(self, position: int) -> None:
        """Goes on from the time that a checkpoint has used, or else from its ``position``."""
        untimed = (self.minutes * min(1, position / self.planned_iters), self.minutes)
        done, planned = self.runner.message_hub.get_info(self.PROGRESS_KEY) or untimed
        if done >= self.minutes and done < planned:
            raise InputError(
                f"The run has already trained for {done:.3g} of its {planned:g} minutes, and "
                f"minutes counts the whole run. Give it more than {done:.3g}."
            )
        self.progress = min(1.0, done / self.minutes)
        self._deadline *= 1 - self.progress
        self._epoch = self.position // self.epoch_length
        self._publish_progress()

    def run(self) -> torch.nn.Module:
        runner, schedule = self.runner, self.runner.schedule
        # This loop steps the schedulers itself, and does not know its number of steps.
        runner.hooks[:] = [h for h in runner.hooks if not isinstance(h, ParamSchedulerHook)]
        runner.optim_wrapper.initialize_count_status(runner.model, self._iter, -1)
        runner.call_hook("before_train")
        self._check_time_left()
        batches = self._endless_batches()
        starts_epoch, validated_at = True, self.position
        while self.progress < 1 and not self.stop_training:
            if starts_epoch:
                runner.call_hook("before_train_epoch")
            self._take_step(schedule, batches)
            starts_epoch = self._epoch_is_over()
            if starts_epoch:
                self._end_epoch(schedule)
            if (starts_epoch or not self.by_epoch) and self._validation_is_due(validated_at):
                self._validate(schedule)
                validated_at = self.position
        runner.call_hook("after_train")
        return runner.model

    def _check_time_left(self) -> None:
        now = self._now()
        if self.progress:  # A resumed run must be able to finish, however little is left of it.
            self._deadline = max(self._deadline, now + self._deadline / 2)
        elif now + self._reserve() >= self._deadline:
            raise InputError(
                f"Starting up and loading the data took {now:.0f} s, which leaves no time to "
                f"train in {self.minutes:g} minutes. Give the run more minutes."
            )

    def _take_step(self, schedule: Schedule, batches: Iterator[Any]) -> None:
        start = self._now()
        available = self._deadline - start - self._reserve()
        is_first = not self._paces
        if not is_first and available < 2 * self._step_seconds:
            self.progress = 1.0
            self._publish_progress()
            self._max_iters = self._iter + 1
        self._advance(schedule)
        batch = next(batches)
        self.runner.model.train()
        self.run_iter(self._iter % len(self.dataloader) if self.by_epoch else self._iter, batch)
        seconds = self._now() - start
        self._paces.append(seconds / _num_points(batch))
        self._seconds["train"] += seconds
        # The first step also compiles kernels, so it says nothing about the speed.
        self._step_seconds = 0.0 if is_first else seconds
        if self.progress == 1:
            schedule.advance_to(self.planned_iters)
        elif not is_first:
            self.progress += (1 - self.progress) * min(seconds / max(available, 1e-9), 0.5)
            self._publish_progress()
        if len(self._paces) == 3 and self.progress < 1 and self.runner.val_loop is not None:
            self._estimate_validation()

    def _advance(self, schedule: Schedule) -> None:
        """Moves the schedulers on. A warm-up keeps its number of steps, as far as time allows."""
        position = min(self.position, self.planned_iters - 1)
        if schedule.warm_up and self.progress < _MOST_FOR_WARM_UP:
            by_the_clock = int(schedule.warm_up.end * self.progress / _MOST_FOR_WARM_UP)
            if (steps := max(self._iter, by_the_clock)) < schedule.warm_up.end:
                position = min(position, steps)
        schedule.advance_to(position, warm_up_steps=self._iter)

    def _publish_progress(self) -> None:
        done = self.minutes * self.progress
        self.runner.message_hub.update_info(self.PROGRESS_KEY, (done, self.minutes))
        if self.progress:
            self._max_iters = max(round(self._iter / self.progress), self._iter + 2)

    def _epoch_is_over(self) -> bool:
        """Epochs that are too short to be worth a checkpoint each are merged."""
        if self.progress == 1:
            return True
        reached = min(self.position // self.epoch_length, self._max_epochs - 1)
        affordable = self._seconds["save"] <= _MOST_FOR_SAVING * self._seconds["train"]
        return reached > self._epoch and affordable

    def _end_epoch(self, schedule: Schedule) -> None:
        start = self._now()
        self._epoch = self.position // self.epoch_length - 1
        self.runner.message_hub.update_info("epoch", self._epoch)
        self.runner.call_hook("after_train_epoch")
        self._epoch += 1
        for scheduler in schedule.adaptive:
            scheduler.step()
        self._save_estimate = self._now() - start
        self._seconds["save"] += self._save_estimate

    def _validation_is_due(self, validated_at: int) -> bool:
        if self.runner.val_loop is None or not self._validates or self.position < self._val_from:
            return False
        if self.progress == 1:
            return True
        total = self._seconds["val"] + self._val_estimate
        return (
            self.position // self._val_every > validated_at // self._val_every
            and 0 < total <= _MOST_FOR_EARLY_VALIDATION * self._seconds["train"]
            and self._now() + self._val_estimate + self._reserve() < self._deadline
        )

    def _validate(self, schedule: Schedule) -> None:
        start = self._now()
        metrics = self.runner.val_loop.run()
        for scheduler in schedule.adaptive:
            if scheduler.need_val_args:
                scheduler.step(metrics)
        self._val_estimate, self._pace_at_estimate = self._now() - start, median(self._paces)
        self._seconds["val"] += self._val_estimate

    @torch.no_grad()
    def _estimate_validation(self) -> None:
        """Times the first validation batches, to know how much time the last validation needs."""
        loop, limit = self.runner.val_loop, _MOST_FOR_TIMING_VALIDATION * 60 * self.minutes
        # Scenes differ in size, so they are counted by their points.
        scenes = getattr(loop.dataloader.dataset, "scenes", None)
        total = sum(map(len, scenes)) / self.runner.world_size if scenes else len(loop.dataloader)
        times, sizes = [time.monotonic()], []
        self.runner.model.eval()
        for batch in loop.dataloader:
            with autocast(enabled=loop.fp16):
                self.runner.model.val_step(batch)
            times.append(time.monotonic())
            sizes.append(_num_points(batch) if scenes else 1)
            if times[-1] - times[0] > (limit if len(sizes) > 1 else 5 * limit):
                break
        first = int(len(sizes) > 1)  # The first batch may also compile kernels.
        self._val_estimate = _largest((times[-1] - times[first]) * total / sum(sizes[first:]))
        self._pace_at_estimate = median(self._paces)
        if self._val_estimate > _MOST_FOR_FINAL_VALIDATION * 60 * self.minutes:
            self.runner.logger.warning(
                f"Validation would take about {self._val_estimate:.0f} s of the {self.minutes:g} "
                "minutes, so it is left out. Score the weights afterwards with dsp test."
            )
            self._validates, self._val_estimate = False, 0.0

    def _reserve(self) -> float:
        """The seconds to keep for the end of the run, at the machine's present speed."""
        slowdown = max(1.0, median(self._paces) / self._pace_at_estimate) if self._paces else 1.0
        ending = 2 * self._save_estimate + self._val_estimate * slowdown
        return _largest(_EXIT_SECONDS + _SAFETY_FACTOR * ending)

    def _now(self) -> float:
        return _largest(time.monotonic() - self.runner.started_at)

    def _endless_batches(self) -> Iterator[Any]:
        for seed in count(self._iter):
            if hasattr(self.dataloader.sampler, "set_epoch"):
                self.dataloader.sampler.set_epoch(seed)
            yield from self.dataloader


def _largest(value: float) -> float:
    """The largest value among the processes, so that all of them take the same decisions."""
    all_reduce(shared := torch.tensor(value, dtype=torch.float64, device="cpu"), "max")
    return float(shared)


def _num_points(batch: Any) -> int:
    """The points in a batch of our own samples. Any other batch counts as 1."""
    if not isinstance(batch, list) or not isinstance(batch[0], Sample | Scene):
        return 1
    return max(1, sum(len(item if isinstance(item, Scene) else item.pos) for item in batch))
