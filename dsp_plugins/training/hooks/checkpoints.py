"""Checkpoints that are plain data, and that no crash or later run destroys."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from mmengine.dist import is_main_process
from mmengine.fileio import LocalBackend
from mmengine.hooks import CheckpointHook, Hook

from ...checkpoint import RECORD_KEY, Checkpoint, to_plain
from ...data import Preprocessing
from ...files import visible_files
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
        described = Checkpoint.of_training_run(
            runner.bare_model, checkpoint["state_dict"], meta.get("classes", ()), preprocessing
        )

        hub = checkpoint["message_hub"]
        hub["log_scalars"] = {}  # Their history is in the log.
        hub["resumed_keys"] = dict.fromkeys(hub["runtime_info"], True)
        checkpoint.update(to_plain(checkpoint), **{RECORD_KEY: described.record()})


class SafeCheckpointHook(CheckpointHook):
    """mmengine's hook, but it loses nothing, and ends a run by writing weights to share.

    An old checkpoint goes only once the new one is whole. Those of an earlier run in the same
    folder move to a subfolder before they would be overwritten.
    """

    def before_train(self, runner: Any) -> None:
        super().before_train(runner)
        self._starts_afresh = runner.iter == 0

    def after_train(self, runner: Any) -> None:
        super().after_train(runner)
        # A resumed run that had no epoch left has saved nothing itself.
        last = self.last_ckpt or (
            None if self._starts_afresh else latest_checkpoint(Path(self.out_dir))
        )
        if last and is_main_process():
            Checkpoint.load(last).save(Path(self.out_dir, WEIGHTS_NAME))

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
        for path in deferring.doomed:
            if path.parent == Path(self.out_dir):  # A resumed checkpoint may name any path.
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
    def __init__(self) -> None:
        self.doomed: list[Path] = []

    def remove(self, filepath: str) -> None:
        self.doomed.append(Path(filepath))


def latest_checkpoint(work_dir: Path) -> str | None:
    """The file that ``last_checkpoint`` names, even if the folder has moved; else the newest."""
    pointer = work_dir / "last_checkpoint"
    named = Path(pointer.read_text().strip() if pointer.is_file() else "")
    periodic = visible_files(work_dir, "epoch_*.pth") + visible_files(work_dir, "iter_*.pth")
    newest_first = sorted(periodic, key=lambda path: -path.stat().st_mtime_ns)
    candidates = [work_dir / named.name, named, *newest_first]
    return next((str(path) for path in candidates if path.is_file()), None)
