"""Checkpoints that are plain data, and that neither a crash nor a later run destroys."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from mmengine.dist import is_main_process
from mmengine.fileio import LocalBackend
from mmengine.hooks import CheckpointHook, Hook

from ...checkpoint import RECORD_KEY, Checkpoint, read_contents, to_plain
from ...checkpoint.storage import write_contents
from ...data import Preprocessing
from ...files import visible_files
from ..loading import COMPONENTS_KEY, component_arguments
from ..stock_preprocessing import stock_preprocessing
from .checks import TrainingDiverged

WEIGHTS_NAME = "weights.safetensors"


class RecordHook(Hook):
    """Adds our record to a checkpoint, and leaves nothing in it that the safe loader refuses."""

    priority = "LOWEST"

    def before_save_checkpoint(self, runner: Any, checkpoint: dict) -> None:
        if not all(torch.isfinite(value).all() for value in checkpoint["state_dict"].values()):
            raise TrainingDiverged("The weights are no longer finite", runner)
        meta = checkpoint["meta"].get("dataset_meta", {})
        fields = meta.get("preprocessing")
        preprocessing = (
            Preprocessing.from_plain(fields) if fields else stock_preprocessing(runner.cfg)
        )
        record = Checkpoint.of_training_run(
            runner.bare_model, checkpoint["state_dict"], meta.get("classes", ()), preprocessing
        ).record()
        components = to_plain(component_arguments(runner.bare_model))
        if record["model"] != components:  # Only the config can rebuild this network.
            record |= {"model": None, COMPONENTS_KEY: components}

        hub = checkpoint["message_hub"]
        hub["log_scalars"] = {}  # The log file has their history.
        hub["resumed_keys"] = dict.fromkeys(hub["runtime_info"], True)
        checkpoint.update(to_plain(checkpoint), **{RECORD_KEY: record})


class SafeCheckpointHook(CheckpointHook):
    """mmengine's checkpoint hook, which also ends a run by writing ``weights.safetensors``.

    An old checkpoint is removed only once the new one is complete. Those of an earlier run in the
    same folder move to a subfolder before they would be overwritten.

    Attributes:
        weights_path: The weights that the run has written, once it has ended.
    """

    weights_path: Path | None = None
    _is_training = False

    def before_train(self, runner: Any) -> None:
        super().before_train(runner)
        self._is_training = True
        self._starts_afresh = runner.resumed_from is None
        if is_main_process():
            for partial in Path(self.out_dir).glob(".partial-*.pth"):  # A killed run left these.
                partial.unlink()

    def after_val_epoch(self, runner: Any, metrics: dict) -> None:
        if not self._is_training:  # A validation on its own has no best checkpoint to keep.
            return
        super().after_val_epoch(runner, metrics)
        # A scheduler that watches the scores has just moved on from the state that was saved.
        step = runner.epoch if self.by_epoch else runner.iter
        is_current = Path(self.last_ckpt or "").name == self.filename_tmpl.format(step)
        if is_current and any(each.need_val_args for each in runner.schedule.adaptive):
            meta = {"epoch": runner.epoch, "iter": runner.iter}
            self._save_checkpoint_with_step(runner, step, meta)

    def after_train(self, runner: Any) -> None:
        super().after_train(runner)
        self._is_training = False
        # A resumed run that had no epoch left has saved nothing itself.
        last = self.last_ckpt or runner.resumed_from
        if last and is_main_process():
            self.weights_path = Path(self.out_dir, WEIGHTS_NAME)
            contents = read_contents(last)
            write_contents(self.weights_path, contents[RECORD_KEY], contents["state_dict"])

    def _save_checkpoint_with_step(self, runner: Any, step: int, meta: dict) -> None:
        with self._saving(runner):
            super()._save_checkpoint_with_step(runner, step, meta)

    def _save_best_checkpoint(self, runner: Any, metrics: dict) -> None:
        with self._saving(runner):
            super()._save_best_checkpoint(runner, metrics)

    @contextmanager
    def _saving(self, runner: Any) -> Iterator[None]:
        if self._starts_afresh and is_main_process():
            self._set_earlier_run_aside(runner)
        self._starts_afresh = False
        backend, deferring = self.file_backend, _DeferredRemoval()
        self.file_backend: Any = deferring
        try:
            yield
        finally:
            self.file_backend = backend
        for path in deferring.removed:
            # A resumed checkpoint may name any path, even the one that was just written.
            if path.parent == Path(self.out_dir) and str(path) != self.last_ckpt:
                path.unlink()

    def _set_earlier_run_aside(self, runner: Any) -> None:
        folder = Path(self.out_dir)
        aside = folder / f"before_{runner.timestamp}"
        earlier = visible_files(folder, self.filename_tmpl.format("*"))
        earlier += visible_files(folder, "best_*.pth") + visible_files(folder, WEIGHTS_NAME)
        for path in set(earlier):
            aside.mkdir(exist_ok=True)
            path.rename(aside / path.name)
        if earlier:
            runner.logger.warning(f"Moved the checkpoints of an earlier run to {aside}.")


class _DeferredRemoval(LocalBackend):
    """Collects the files that mmengine asks to remove, and leaves them in place."""

    def __init__(self) -> None:
        self.removed: list[Path] = []

    def remove(self, filepath: str) -> None:
        self.removed.append(Path(filepath))
