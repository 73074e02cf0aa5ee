"""Labelling points with nothing but a checkpoint."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..checkpoint import Checkpoint
from ..data import Preprocessing, SampleBatch, Scene
from ..data.coordinates import check_unit_and_up, to_metres_with_z_up
from ..data.features import check_features, select_features
from ..data.preprocessing import ROOM_XYZ, feature_width
from ..data.scenes.checks import check_scan
from ..data.scenes.profile import random_rows
from ..data.scenes.scene import usable_rows
from ..data.scenes.stream_sample import SAMPLE_SIZE, ScanSample
from ..data.shapes.shape import shape_sample
from ..data.spacing import nearest_kept_rows
from ..errors import InputError
from ..files import blaming
from ..models import Network, ShapeClassificationHead
from .devices import choose_device
from .prediction import Prediction
from .scoring import score_in_parts
from .tiling import Progress, Scored, probabilities, score_tiles, split_into_inputs
from .up_axis import scores_either_way_up

__all__ = ["Prediction", "Predictor", "load_predictor"]

Fields = Mapping[str, np.ndarray]


class Predictor:
    """A trained network, behind the preprocessing that it was trained with.

    Args:
        checkpoint: The network and its record. :func:`load_predictor` takes a path instead.
        device: Where the network runs. The default is a CUDA GPU if there is one, else the CPU.

    Example:
        >>> predictor = load_predictor("dspoint-modelnet40")
        >>> predictor(np.random.default_rng(0).random((1024, 3))).scores.shape
        (40,)
    """

    def __init__(self, checkpoint: Checkpoint, device: str | torch.device | None = None) -> None:
        self.device = choose_device(device)
        self.network = checkpoint.build().to(self.device)
        if checkpoint.preprocessing is None:
            raise InputError(
                "The checkpoint does not say how its input was prepared. Save it with a "
                "Preprocessing, or call load_network and prepare the points yourself."
            )
        if len(checkpoint.class_names) != self.network.decode_head.num_classes:
            raise InputError("The checkpoint does not have one name for each of its classes.")
        finder = checkpoint.up_finder
        self.up_finder = None if finder is None else finder.build().to(self.device)
        self.preprocessing = checkpoint.preprocessing
        self.class_names = checkpoint.class_names
        self.classifies = isinstance(self.network.decode_head, ShapeClassificationHead)

    @torch.no_grad()
    def __call__(
        self,
        xyz: Any,
        features: Any = None,
        *,
        unit: str | None = None,
        up: str | None = None,
        category: str | int | None = None,
        full_scales: Mapping[str, float] | None = None,
        checks: bool = True,
        keep_scores: bool = True,
        overlap: bool = True,
        progress: Progress = iter,
    ) -> Prediction:
        """Classifies a shape, or labels every point. The same input gives the same result.

        Args:
            xyz: (N, 3) positions, anywhere.
            features: What the model was trained with, as a file has it: a mapping of names to
                arrays, or one (N, F) array in the order of ``preprocessing.features``. Points
                whose ``"withheld"`` entry is set take no part.
            unit: That of ``xyz``, such as ``"mm"`` or ``"ft"``. The default is that of the
                training files, which is ``"m"`` for the shipped models.
            up: The axis that points up, such as ``"y"``. The default is that of the training
                files, which is ``"z"`` for the shipped models. A classifier with an up finder, such
                as the shipped one, chooses between y and z instead.
            category: For a part segmenter, the kind of shape.
            full_scales: The value of a feature that stands for 1, such as ``{"color": 65535}``.
            checks: Whether to refuse a scene that is far from the training scans.
            keep_scores: If false, only labels and confidences are kept, which saves memory.
            overlap: Whether a block model's windows overlap, for four times the work.
            progress: Wraps a block model's windows, as ``tqdm`` does.
        """
        xyz = np.asarray(_to_numpy(xyz), np.float64)
        if xyz.ndim != 2 or xyz.shape[1] != 3 or not usable_rows(xyz, {}).any():
            raise InputError(
                f"xyz must have shape (N, 3) and a finite row; its shape is {xyz.shape}."
            )
        fields, kind = self._fields(features), self._category(category)
        preprocessing = self.preprocessing.with_scales(full_scales)
        if self.classifies:
            return self._classify(xyz, fields, preprocessing, unit, up)
        if preprocessing.is_for_scenes:
            usable = np.flatnonzero(usable_rows(xyz, fields))
            if not len(usable):
                return Prediction.collect((), len(xyz), self.class_names, keep_scores)
            if checks:
                select_features(fields, preprocessing, len(xyz))  # It names a field that is amiss.
                rows = usable[random_rows(len(usable), SAMPLE_SIZE)]
                some = {
                    name: fields[name].take(rows, 0)
                    for name in preprocessing.features
                    if name in fields
                }
                unit = self.check(
                    ScanSample(xyz.take(rows, 0), some, len(usable)), preprocessing, unit, up
                )
        xyz, fields = to_metres_with_z_up(
            xyz, fields, unit or preprocessing.unit, up or preprocessing.up
        )
        if preprocessing.is_for_scenes:
            scene = Scene.of(xyz, fields, preprocessing)
            scored = score_in_parts(
                self.logits,
                scene,
                self.device,
                self.network.backbone,
                overlap=overlap,
                progress=progress,
            )
            parts: Iterator[Scored] = ((usable[rows], scores) for rows, scores in scored)
        else:
            parts = self._score_parts(xyz, fields, preprocessing, kind)
        return Prediction.collect(parts, len(xyz), self.class_names, keep_scores)

    def check(
        self,
        sample: ScanSample,
        preprocessing: Preprocessing,
        unit: str | None,
        up: str | None,
    ) -> str:
        """Compares a sample of a scan with the training scans.

        Returns:
            The scan's unit: the given one, else that of the training files, else the metre.
        """
        xyz, fields, count = sample
        check_unit_and_up(unit or "m", up or "z")
        check_features(select_features(fields, preprocessing, len(xyz)), preprocessing)
        refusals = []
        for guess in [unit] if unit else dict.fromkeys([preprocessing.unit, "m"]):
            confidence = partial(self._trial_confidence, xyz, fields, preprocessing, guess)
            try:
                check_scan(xyz, preprocessing, guess, up, count, unit is not None, confidence)
                return guess
            except InputError as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def logits(self, batch: SampleBatch) -> Tensor:
        """The network's output. A part segmenter's is limited to the category's own parts."""
        logits = self.network(batch.x, batch.pos, category=batch.category, sizes=batch.sizes)
        if batch.category is None:
            return logits
        parts = self.preprocessing.parts(int(batch.category[0]))
        own = torch.full_like(logits, -torch.inf)
        own[:, parts] = logits[:, parts]
        return own

    def _trial_confidence(
        self, xyz: np.ndarray, fields: Fields, preprocessing: Preprocessing, unit: str, up: str
    ) -> float:
        scene = Scene.of(*to_metres_with_z_up(xyz, fields, unit, up), preprocessing)
        parts = score_in_parts(
            self.logits, scene, self.device, self.network.backbone, overlap=False
        )
        return sum(float(scores.amax(1).sum()) for _, scores in parts) / len(xyz)

    def _classify(
        self,
        xyz: np.ndarray,
        fields: Fields,
        preprocessing: Preprocessing,
        unit: str | None,
        up: str | None,
    ) -> Prediction:
        def scores_of(network: Network, axis: str) -> Tensor:
            upright = to_metres_with_z_up(xyz, fields, unit or preprocessing.unit, axis)
            shape, _ = shape_sample(*upright, preprocessing)
            batch = SampleBatch.of([shape.thinned(preprocessing.num_points)], self.device)
            return probabilities(network(batch.x, batch.pos, sizes=batch.sizes))[0]

        if up or self.up_finder is None:
            scores = scores_of(self.network, up or preprocessing.up)
        else:
            as_it_is = scores_of(self.up_finder, "z")
            scores = scores_either_way_up(as_it_is, partial(scores_of, self.network))
        return Prediction(scores.numpy().argmax(), scores.numpy(), self.class_names)  # type: ignore[arg-type]

    def _score_parts(
        self, xyz: np.ndarray, fields: Fields, preprocessing: Preprocessing, category: int | None
    ) -> Iterator[Scored]:
        shape, kept = shape_sample(xyz, fields, preprocessing)
        shape = replace(shape, category=category)
        groups = split_into_inputs(np.arange(len(shape.pos)), preprocessing.num_points)
        tiles = ((rows, shape.take(torch.from_numpy(rows))) for rows in groups)
        totals = torch.zeros(len(shape.pos), len(self.class_names))
        for rows, scores in score_tiles(self.logits, tiles, self.device):
            totals.index_add_(0, torch.from_numpy(rows), scores)
        finite = np.flatnonzero(np.isfinite(xyz).all(1))
        nearest = nearest_kept_rows(xyz[finite], kept[finite])  # For the strays.
        yield finite, (totals / totals.sum(1, keepdim=True))[nearest]

    def _fields(self, features: Any) -> Fields:
        if features is None or isinstance(features, Mapping):
            return {name: _to_numpy(values) for name, values in (features or {}).items()}
        names = [name for name in self.preprocessing.features if name != ROOM_XYZ]
        bounds = np.cumsum([0, *map(feature_width, names)])
        table = _to_numpy(features).reshape(len(features), -1)
        if table.shape[1] != bounds[-1]:
            wanted = f"{bounds[-1]}: {', '.join(names)}" if names else "none"
            raise InputError(
                f"features has {table.shape[1]} columns, but the model takes {wanted}."
            )
        return dict(zip(names, np.split(table, bounds[1:-1], 1), strict=False))

    def _category(self, category: str | int | None) -> int | None:
        names = [name for name, _ in self.preprocessing.categories]
        if not names and category is None:
            return None
        number = names.index(category) if category in names else category
        if number not in range(len(names)):
            raise InputError(
                f"The model labels parts: give --category as one of {', '.join(names)}."
                if names
                else "The model takes no category."
            )
        return int(number)  # type: ignore[arg-type]


def load_predictor(checkpoint: str | Path, device: str | torch.device | None = None) -> Predictor:
    """Loads a trained network that is ready to label points.

    Args:
        checkpoint: A ``.pth`` or ``.safetensors`` file, or the name of a shipped model.
        device: Where the network runs. The default is a CUDA GPU if there is one, else the CPU.
    """
    loaded, chosen = Checkpoint.load(checkpoint), choose_device(device)
    with blaming(Path(checkpoint)):
        return Predictor(loaded, chosen)


def _to_numpy(values: Any) -> np.ndarray:
    return values.detach().cpu().numpy() if isinstance(values, Tensor) else np.asarray(values)
