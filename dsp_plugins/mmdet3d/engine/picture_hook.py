"""Pictures of what a segmenter gets right and wrong."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from torch import Tensor

from ...data import Preprocessing, Sample, Scene
from ...errors import InputError


@HOOKS.register_module()
class LabelPictureHook(Hook):
    """Draws the prediction beside the truth, for the first ``limit`` test samples of each rank."""

    def __init__(self, folder: str, limit: int = 50) -> None:
        self.folder = Path(folder)
        self.limit = limit
        self._drawn = 0

    def after_test_iter(
        self, runner: Any, batch_idx: int, data_batch: Any, outputs: Sequence[Tensor]
    ) -> None:
        from ...inference.picture import draw_labels  # matplotlib is slow to import.

        meta = runner.test_dataloader.dataset.metainfo
        for sample, scores in list(zip(data_batch, outputs, strict=False))[
            : self.limit - self._drawn
        ]:
            if not isinstance(sample, Sample | Scene) or not sample.label.dim():
                raise InputError("--show-dir draws the results of a PointSegmentor only.")
            first = 0
            if isinstance(sample, Scene):
                name, xyz = sample.name, sample.xyz
            else:
                number = self._drawn * runner.world_size + runner.rank
                name, xyz = f"shape_{number}", sample.pos.numpy()
                parts = Preprocessing.from_plain(meta["preprocessing"]).parts(sample.category or 0)
                first, scores = parts.start, scores[:, parts]
            predicted = first + scores.argmax(1).cpu().numpy()
            labels = {"prediction": predicted, "truth": sample.label.numpy()}
            path = self.folder / f"{name}.png"
            draw_labels(path, xyz, labels, meta["classes"], cutaway=isinstance(sample, Scene))
            self._drawn += 1

    def after_test(self, runner: Any) -> None:
        runner.logger.info(f"Drew {self._drawn} of the test samples in {self.folder}")
