"""The short console output of ``dsp train`` and ``dsp test``. The log file keeps everything."""

import logging
import os
import shlex
import sys
import time
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from mmengine.device import get_device
from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from mmengine.runner import IterBasedTrainLoop
from tqdm import tqdm

from ...checkpoint import Checkpoint
from ..datasets import own_datasets

ANNOUNCE = {"announce": True}  # The ``extra`` of a log message that the console shows too.
# These warnings are about the inner workings of OpenMMLab, and a user can do nothing about them.
_IRRELEVANT_WARNINGS = (
    '"FileClient" will be deprecated',
    '"HardDiskBackend" is the alias',
    "The prefix is not set in metric",
    "Failed to search registry with scope",
)
_SECONDS_BETWEEN_LINES = 30  # Of progress within an epoch, where there is no bar.
_BAR_FORMAT = "{desc} {percentage:3.0f}%|{bar}|{postfix}"


class _QuietHandler(logging.Handler):
    """Prints warnings and announcements, and with ``show_all`` every other message too."""

    show_all = False

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno >= logging.WARNING:
            if not message.startswith(_IRRELEVANT_WARNINGS):
                _say(f"{record.levelname.lower()}: {message}")
        elif getattr(record, "announce", False) or (self.show_all and not _is_loop_status(message)):
            _say(message)


def quieten(logger: logging.Logger) -> None:
    """Replaces the console handler of one of mmengine's loggers."""
    logger.handlers[0] = _QuietHandler(logging.INFO if is_main_process() else logging.ERROR)


class ConsoleHook(Hook):
    """Prints what is trained, a progress bar, one line for each epoch, and what to do next.

    Where the output is not a terminal, an occasional line takes the place of the bar.
    """

    priority = 95  # It runs after the checkpoint hook, whose results it reports.

    def __init__(self) -> None:
        self._bar: Any = None
        self._epoch_line: str | None = None
        self._scores = ""
        self._losses: list[float] = []

    def before_train(self, runner: Any) -> None:
        loop = runner.train_loop
        self._by_epoch = getattr(loop, "by_epoch", not isinstance(loop, IterBasedTrainLoop))
        length = _count(loop.max_epochs, "epoch") if self._by_epoch else f"{loop.max_iters} steps"
        if hasattr(loop, "minutes"):
            length = f"{loop.minutes:g} min" + f", as {length}" * self._by_epoch
        _say(f"Model:   {_describe_model(runner.bare_model)}")
        _say(f"Data:    {_describe_data(runner.train_dataloader.dataset)}")
        _say(f"Device:  {_describe_device(runner)}")
        _say(f"Length:  {length}, in batches of {runner.train_dataloader.batch_size}")
        _say(f"Log:     {_short(runner.logger.log_file)}")
        self._start = self._last_line = (time.monotonic(), runner.iter / max(1, runner.max_iters))
        self._bar = _progress_bar(desc="Training", total=1, bar_format=_BAR_FORMAT)

    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        self._flush_epoch_line()

    def after_train_iter(self, runner: Any, batch_idx: int, data_batch: Any, outputs: dict) -> None:
        self._losses.append(float(outputs["loss"].detach()))
        now, progress = time.monotonic(), (runner.iter + 1) / runner.max_iters
        remaining = (now - self._start[0]) * (1 - progress) / max(progress - self._start[1], 1e-9)
        self._left = tqdm.format_interval(getattr(runner.train_loop, "seconds_left", remaining))
        status = f"loss {self._losses[-1]:.3f}, {self._left} left"
        self._bar.set_postfix_str(status, refresh=False)
        self._bar.update(progress - self._bar.n)
        seconds, share = now - self._last_line[0], progress - self._last_line[1]
        if self._bar.disable and seconds > _SECONDS_BETWEEN_LINES and share >= 0.1 and progress < 1:
            _say(f"{progress:.0%} done, {status}")
            self._last_line = (now, progress)

    def after_train_epoch(self, runner: Any) -> None:
        if self._by_epoch:
            digits = len(str(runner.max_epochs))
            self._hold_line(runner, f"Epoch {runner.epoch + 1:{digits}}/{runner.max_epochs}")

    def after_val_epoch(self, runner: Any, metrics: Mapping[str, Any]) -> None:
        if self._bar is None:
            return
        if self._epoch_line is None:
            self._hold_line(runner, f"Step {runner.iter}")
        self._scores = _headline_scores(metrics)
        self._epoch_line = f"{self._epoch_line}  {self._scores}"
        self._flush_epoch_line()

    def after_train(self, runner: Any) -> None:
        self._flush_epoch_line()
        self._bar.close()
        self._bar = None
        if self._scores:
            _say(f"Score:   {self._scores}")
        for weights in filter(None, (getattr(hook, "weights_path", None) for hook in runner.hooks)):
            _say(f"Weights: {_short(weights)}")
            _say(f"Next:    {_next_command(runner, weights)}")

    def before_test(self, runner: Any) -> None:
        data = _describe_data(runner.test_dataloader.dataset)
        _say(f"Scoring {data}, on {_describe_device(runner)}.")
        self._bar = _progress_bar(desc="Scoring", total=len(runner.test_dataloader))

    def after_test_iter(self, runner: Any, batch_idx: int, data_batch: Any, outputs: Any) -> None:
        self._bar.update()
        if batch_idx + 1 == len(runner.test_dataloader):
            self._bar.close()
            self._bar = None
            runner.logger.handlers[0].show_all = True  # The metrics log their tables next.

    def after_test_epoch(self, runner: Any, metrics: Mapping[str, Any]) -> None:
        runner.logger.handlers[0].show_all = False
        _say(_headline_scores(metrics))

    def _hold_line(self, runner: Any, title: str) -> None:
        """Keeps the line back, in case a validation adds its scores to it."""
        loss = sum(self._losses) / max(1, len(self._losses))
        self._epoch_line = f"{title}  loss {loss:.3f}  {self._left} left"
        self._last_line = (time.monotonic(), runner.iter / runner.max_iters)
        self._losses.clear()

    def _flush_epoch_line(self) -> None:
        if self._epoch_line is not None:
            _say(self._epoch_line)
            self._epoch_line = None


def _is_loop_status(message: str) -> bool:
    return message.startswith(("Epoch(", "Iter("))


def _say(text: str) -> None:
    tqdm.write(text, sys.stdout)
    sys.stdout.flush()


def _progress_bar(**options: Any) -> tqdm:
    """The bar is drawn only on a terminal."""
    return tqdm(file=sys.stdout, disable=None, leave=False, miniters=0, **options)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def _describe_model(model: Any) -> str:
    roles = ("backbone", "neck", "decode_head", "bbox_head")
    parts = [part for role in roles if (part := getattr(model, role, None)) is not None]
    names = " + ".join(type(part).__name__ for part in parts or [model])
    return f"{names}, {sum(weight.numel() for weight in model.parameters()):,} parameters"


def _describe_data(dataset: Any) -> str:
    inner = next(iter(own_datasets(dataset)), dataset)
    scenes = getattr(inner, "scenes", None)
    size = _count(len(scenes), "scene") if scenes else _count(len(dataset), "sample")
    classes = getattr(dataset, "metainfo", {}).get("classes")
    return f"{size} of {type(inner).__name__.lstrip('_')}" + (
        f", {len(classes)} classes" if classes else ""
    )


def _describe_device(runner: Any) -> str:
    return get_device() + f" ({runner.world_size} processes)" * (runner.world_size > 1)


def _headline_scores(metrics: Mapping[str, Any]) -> str:
    """mmdet3d's metrics report every class first and their means last, and ours only a few."""
    scores = [(name, value) for name, value in metrics.items() if isinstance(value, Real)]
    shown = scores if len(scores) <= 7 else scores[-3:]
    return "  ".join(f"{name}: {float(value):.4f}" for name, value in shown)


def _next_command(runner: Any, weights: Path) -> str:
    """``dsp predict`` needs a network that is all ours, on data whose preprocessing is known."""
    checkpoint = Checkpoint.load(weights)
    if checkpoint.model and checkpoint.preprocessing:
        return f"dsp predict {shlex.quote(_short(weights))} YOUR_FILE"
    config = Path(runner.work_dir, Path(runner.cfg.filename or "").name)
    return shlex.join(["dsp", "test", _short(config), _short(weights)])


def _short(path: str | Path) -> str:
    return os.path.relpath(path) if Path(path).is_relative_to(Path.cwd()) else str(path)
